//! `mpicc` and `mpicxx`: run a compiler with the flags that find `mpi.h` and the library, which
//! they locate from their own path. They also answer the questions that build systems ask.

mod install;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, io};

const LIBRARY: &str = "libmpi_abi.so";

/// Where the wrapper's companions are: in Cargo's folder of products, or under a prefix.
struct Home {
    programs: PathBuf,
    include: PathBuf,
    lib: PathBuf,
}

impl Home {
    fn under(prefix: &Path) -> Self {
        Self {
            programs: prefix.join("bin"),
            include: prefix.join("include"),
            lib: prefix.join("lib"),
        }
    }

    fn find() -> io::Result<Self> {
        let mut here = env::current_exe()?;
        here.pop();
        let installed = Self::under(here.parent().unwrap_or(&here));
        let built =
            Self { include: here.join("include"), lib: here.clone(), programs: here.clone() };
        [built, installed].into_iter().find(|home| home.lib.join(LIBRARY).exists()).ok_or_else(
            || {
                let here = here.display();
                io::Error::other(format!(
                    "{LIBRARY} is in neither {here} nor {here}/../lib; build it with `cargo build \
                 --release`, and install it with `target/release/mpicc --install PREFIX`"
                ))
            },
        )
    }

    fn compile_flags(&self) -> Vec<OsString> {
        vec![flag("-I", &self.include)]
    }

    fn link_flags(&self) -> Vec<OsString> {
        // `-Wl,` would cut a path at its commas.
        let rpath = match self.lib.to_string_lossy().contains(',') {
            true => vec!["-Xlinker".into(), flag("-rpath=", &self.lib)],
            false => vec![flag("-Wl,-rpath,", &self.lib)],
        };
        [vec![flag("-L", &self.lib)], rpath, vec!["-lmpi_abi".into()]].concat()
    }
}

fn flag(option: &str, path: &Path) -> OsString {
    OsString::from_iter([option.as_ref(), path.as_os_str()])
}

/// `variable` may name another compiler than `default`.
pub fn main(variable: &str, default: &str) -> ExitCode {
    let chosen = env::var(variable).ok().filter(|words| !words.trim().is_empty());
    let compiler = chosen.as_deref().unwrap_or(default).split_whitespace().map(Into::into);
    run(compiler.collect(), env::args_os().skip(1).collect()).map_or_else(
        |error| {
            eprintln!("{}: {error}", env!("CARGO_BIN_NAME"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(compiler: Vec<OsString>, mut arguments: Vec<OsString>) -> io::Result<()> {
    let home = Home::find()?;
    match &arguments[..] {
        [option, prefix] if option == "--install" => {
            return install::install(&home, prefix.as_ref());
        }
        [option, ..] if option == "--install" => {
            return Err(io::Error::other("usage: --install PREFIX"));
        }
        _ => {}
    }
    let is_question = |word: &OsString| {
        let word = word.to_string_lossy().replace("--showme", "-showme");
        let asks = matches!(&*word, "-show" | "-showme") || word.starts_with("-showme:");
        asks.then_some(word)
    };
    let question = arguments.iter().find_map(is_question);
    arguments.retain(|word| is_question(word).is_none());

    let stops_early = |word: &OsString| {
        ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"].iter().any(|flag| word == flag)
    };
    // With no input, as in `mpicc -v`, a library would make the compiler try to link.
    let has_input = |word: &OsString| word == "-" || !word.as_encoded_bytes().starts_with(b"-");
    let links = !arguments.iter().any(stops_early)
        && (question.is_some() || arguments.iter().any(has_input));
    let libraries = if links { home.link_flags() } else { Vec::new() };
    // The program's own folders are searched first.
    let command = [compiler, arguments, home.compile_flags(), libraries].concat();

    let answer = match question.as_deref() {
        None => {
            let error = Command::new(&command[0]).args(&command[1..]).exec();
            return Err(io::Error::other(format!("cannot run {}: {error}", command[0].display())));
        }
        Some("-show" | "-showme") => command,
        Some("-showme:compile") => home.compile_flags(),
        Some("-showme:link") => home.link_flags(),
        Some("-showme:incdirs") => vec![home.include.into()],
        Some("-showme:libdirs") => vec![home.lib.into()],
        Some("-showme:libs") => vec!["mpi_abi".into()],
        Some("-showme:version") => vec!["pcdp".into(), env!("CARGO_PKG_VERSION").into()],
        Some(other) => return Err(io::Error::other(format!("unknown option {other}"))),
    };
    println!("{}", answer.iter().map(quoted).collect::<Vec<_>>().join(" "));
    Ok(())
}

/// Quotes for a shell, leaving an option in front of a path outside, where CMake looks for it.
fn quoted(word: &OsString) -> String {
    let word = word.to_string_lossy();
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./,=+:@%".contains(c)) {
        return word.into();
    }
    let option = ["-I", "-L", "-Wl,"].into_iter().find(|option| word.starts_with(option));
    let (option, mut rest) = (option.unwrap_or(""), String::new());
    for letter in word[option.len()..].chars() {
        rest.extend("\"$`\\".contains(letter).then_some('\\').into_iter().chain([letter]));
    }
    format!("{option}\"{rest}\"")
}
