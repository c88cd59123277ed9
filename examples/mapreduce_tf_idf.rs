//! Finds the word that best tells each file from the others, by TF-IDF: how much of the file the
//! word makes up, times the logarithm of how rare it is among the files. One count feeds the next,
//! and joins bring them together.
//!
//!     pcdprun -n 4 target/release/examples/mapreduce_tf_idf FILE...

use pcdp_patterns::MapReduce;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let files: Vec<String> = std::env::args().skip(1).collect();
    let add = |count: &mut f64, more| *count += more;

    let uses = MapReduce::new(&world).lines(&files)?.map_reduce(
        |line, out| {
            for word in line.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()) {
                out.emit(&(line.path().to_owned(), word.to_lowercase()), 1.0);
            }
        },
        add,
    )?;
    let words_in_file = uses.map_reduce(|((file, _), uses), out| out.emit(file, *uses), add)?;
    let files_with_word = uses.map_reduce(|((_, word), _), out| out.emit(word, 1.0), add)?;

    let best = uses
        .map(|((file, word), uses)| (file.clone(), (word.clone(), *uses)))?
        .join(&words_in_file)?
        .map(|(file, ((word, uses), words))| (word.clone(), (file.clone(), uses / words)))?
        .join(&files_with_word)?
        .map_reduce(
            |(word, ((file, share), with_word)), out| {
                out.emit(file, (share * (files.len() as f64 / with_word).ln(), word.clone()));
            },
            |best, other| {
                if other > *best {
                    *best = other;
                }
            },
        )?;

    let mut best = best.collect()?.unwrap_or_default();
    best.sort_by(|left, right| left.0.cmp(&right.0));
    for (file, (score, word)) in best {
        println!("{}: {word} {score:.3}", file.display());
    }
    Ok(())
}
