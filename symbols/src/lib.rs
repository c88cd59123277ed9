//! Turns the code addresses in pcdp's reports into source lines.
//!
//! A rank names a caller in C as `[module+0xoffset]`, which costs it next to nothing. Debug
//! information is read only when a report is printed.

use std::collections::HashMap;
use std::path::Path;

use addr2line::Loader;

/// Replaces each `[module+0xoffset]` in `text` by `file:line`.
///
/// `module` is the path of a program or library, and `offset` a return address less the bias with
/// which it was loaded. A module without debug information gives
/// `function (program+0xoffset)`, and one that cannot be read gives `program+0xoffset`.
pub fn resolve(text: &str) -> String {
    Resolver::default().resolve(text)
}

/// Resolves many texts, and reads each module only once.
#[derive(Default)]
pub struct Resolver {
    /// By path. `None` if it cannot be read.
    modules: HashMap<String, Option<Module>>,
}

impl Resolver {
    /// As [`resolve`].
    pub fn resolve(&mut self, text: &str) -> String {
        let mut resolved = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(Place { before, path, offset, after }) = first_place(rest) {
            let module = self.modules.entry(path.into()).or_insert_with(|| Module::open(path));
            resolved += before;
            resolved += &describe(module.as_ref(), path, offset);
            rest = after;
        }
        resolved + rest
    }
}

/// `[path+0xoffset]`, and the text round it.
struct Place<'a> {
    before: &'a str,
    path: &'a str,
    offset: u64,
    after: &'a str,
}

fn first_place(text: &str) -> Option<Place<'_>> {
    text.match_indices("+0x").find_map(|(plus, mark)| {
        let tail = &text[plus + mark.len()..];
        let (digits, after) = tail.split_at(tail.find(|c: char| !c.is_ascii_hexdigit())?);
        let after = after.strip_prefix(']')?;
        let offset = u64::from_str_radix(digits, 16).ok()?;
        let open = unmatched_bracket(&text[..plus])?;
        Some(Place { before: &text[..open], path: &text[open + 1..plus], offset, after })
    })
}

/// The last `[` of the last line that no `]` closes; a path may have brackets of its own.
fn unmatched_bracket(text: &str) -> Option<usize> {
    let mut closed = 0;
    for (at, byte) in text.bytes().enumerate().rev() {
        match byte {
            b'\n' => break,
            b']' => closed += 1,
            b'[' if closed == 0 => return Some(at),
            b'[' => closed -= 1,
            _ => {}
        }
    }
    None
}

fn describe(module: Option<&Module>, path: &str, offset: u64) -> String {
    if let Some(line) = module.and_then(|module| module.line(offset)) {
        return line;
    }
    let name = path.rsplit('/').next().unwrap_or(path);
    match module.and_then(|module| module.function(offset)) {
        Some(function) => format!("{function} ({name}+{offset:#x})"),
        None => format!("{name}+{offset:#x}"),
    }
}

struct Module(Loader);

/// An address inside the call instruction; the return address may be on the next line.
fn call_address(offset: u64) -> u64 {
    offset.wrapping_sub(1)
}

impl Module {
    fn open(path: &str) -> Option<Self> {
        // Reading a pipe or a device could block for ever.
        Path::new(path).is_file().then(|| Loader::new(path).ok().map(Self))?
    }

    fn line(&self, offset: u64) -> Option<String> {
        let mut frames = self.0.find_frames(call_address(offset)).ok()?;
        let mut locations = std::iter::from_fn(|| frames.next().ok()??.location);
        // The innermost frame may be one of the functions that `mpi.h` has inlined.
        let location =
            locations.find(|at| !at.file.is_some_and(|file| file.ends_with("/mpi.h")))?;
        let file = Path::new(location.file?);
        let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
        let short = here.and_then(|here| file.strip_prefix(here).ok()).unwrap_or(file);
        Some(format!("{}:{}", short.display(), location.line?))
    }

    fn function(&self, offset: u64) -> Option<String> {
        let symbol = self.0.find_symbol(call_address(offset))?;
        Some(addr2line::demangle_auto(symbol.into(), None).into_owned())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
