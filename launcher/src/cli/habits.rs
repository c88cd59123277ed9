//! Rewrites a command line in `mpirun`'s manner into ones that clap reads: long options with one
//! dash get two, and programs separated by `:` get a line each.

use std::ffi::{OsStr, OsString};

use clap::{Arg, Command};

/// The options that belong to the program they stand before.
const PER_PROGRAM: [&str; 5] = ["ranks", "host", "hostfile", "wdir", "env"];

/// One option with its values.
#[derive(Clone, Debug)]
pub struct Flag {
    /// Its id in the grammar, if it has one.
    pub id: Option<String>,
    pub words: Vec<OsString>,
}

#[derive(Clone, Debug, Default)]
struct Part {
    flags: Vec<Flag>,
    program: Vec<OsString>,
}

/// A command line, sorted.
#[derive(Clone, Debug, Default)]
pub struct Words {
    /// The options of the whole job, wherever they stood.
    job: Vec<Flag>,
    parts: Vec<Part>,
}

impl Flag {
    /// Reads the option that begins with `word`, taking its values from `rest`.
    pub fn read(
        grammar: &Command,
        word: OsString,
        rest: &mut impl Iterator<Item = OsString>,
    ) -> Self {
        let Some(Mention { option, spelling, has_value }) = recognise(grammar, &word) else {
            return Self { id: None, words: vec![word] };
        };
        let wanted = option.get_num_args().map_or(0, |range| range.min_values());
        let values = rest.take(if has_value { 0 } else { wanted });
        Self {
            id: Some(option.get_id().to_string()),
            words: [spelling].into_iter().chain(values).collect(),
        }
    }
}

/// A word that names an option.
struct Mention<'a> {
    option: &'a Arg,
    /// The word as clap reads it.
    spelling: OsString,
    /// Whether the word holds the option's value too.
    has_value: bool,
}

fn recognise<'a>(grammar: &'a Command, word: &OsStr) -> Option<Mention<'a>> {
    let with_second_dash = || OsString::from_iter([OsStr::new("-"), word]);
    let text = word.to_string_lossy();
    let bare = text.strip_prefix("--").or(text.strip_prefix('-'))?;
    let name = bare.split('=').next()?;
    let is_long = |option: &&Arg| {
        option.get_long() == Some(name)
            || option.get_all_aliases().is_some_and(|all| all.contains(&name))
    };
    let is_single = !text.starts_with("--");
    if let Some(option) = grammar.get_arguments().find(is_long).filter(|_| text != "-n") {
        let spelling = if is_single { with_second_dash() } else { word.to_owned() };
        return Some(Mention { option, spelling, has_value: name != bare });
    }
    let letter = bare.chars().next().filter(|_| is_single)?;
    let option = grammar.get_arguments().find(|option| {
        option.get_short() == Some(letter)
            || option.get_all_short_aliases().is_some_and(|all| all.contains(&letter))
    })?;
    // `-n4` has its value attached. `-nolocal` is an option of some other launcher.
    let attached = &bare[letter.len_utf8()..];
    if attached.starts_with(char::is_lowercase) && !matches!(letter, 'x' | 'H') {
        return Some(Mention { option, spelling: with_second_dash(), has_value: true });
    }
    Some(Mention { option, spelling: word.to_owned(), has_value: !attached.is_empty() })
}

impl Words {
    pub fn sort(grammar: &Command, arguments: Vec<OsString>) -> Self {
        let (mut words, mut part) = (Self::default(), Part::default());
        let mut rest = arguments.into_iter();
        while let Some(word) = rest.next() {
            if word == ":" {
                words.parts.push(std::mem::take(&mut part));
            } else if !part.program.is_empty() || !word.as_encoded_bytes().starts_with(b"-") {
                part.program.push(word);
            } else if word == "--" {
                part.program.extend(&mut rest);
            } else {
                let flag = Flag::read(grammar, word, &mut rest);
                let is_own = flag.id.as_deref().is_some_and(|id| PER_PROGRAM.contains(&id));
                if is_own { &mut part.flags } else { &mut words.job }.push(flag);
            }
        }
        words.parts.push(part);
        words
    }

    /// One command line for each program. The first has the job's options too.
    pub fn parts(&self) -> impl Iterator<Item = Vec<OsString>> {
        self.parts.iter().enumerate().map(|(index, part)| {
            let flags = self.job.iter().filter(|_| index == 0).chain(&part.flags);
            let mut line: Vec<OsString> = flags.flat_map(|flag| flag.words.clone()).collect();
            line.extend((!part.program.is_empty()).then(|| "--".into()));
            line.extend(part.program.iter().cloned());
            line
        })
    }

    /// The same command line, less the job's options with these ids.
    pub fn without(&self, ids: &[&str]) -> Vec<OsString> {
        let kept =
            self.job.iter().filter(|flag| !flag.id.as_deref().is_some_and(|id| ids.contains(&id)));
        let mut line: Vec<OsString> = kept.flat_map(|flag| flag.words.clone()).collect();
        for (index, part) in self.parts.iter().enumerate() {
            line.extend((index > 0).then(|| ":".into()));
            line.extend(part.flags.iter().flat_map(|flag| flag.words.clone()));
            line.extend(part.program.contains(&":".into()).then(|| "--".into()));
            line.extend(part.program.iter().cloned());
        }
        line
    }
}
