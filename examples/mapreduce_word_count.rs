//! Prints the ten commonest words of some text files, which may be larger than memory.
//!
//!     pcdprun -n 4 target/release/examples/mapreduce_word_count FILE...

use std::cmp::Reverse;
use std::collections::BTreeSet;

use pcdp_patterns::MapReduce;

const SHOWN: usize = 10;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;

    let lines = MapReduce::new(&world).lines(std::env::args_os().skip(1))?;
    let counts = lines.map_reduce(
        |line, out| line.split_whitespace().for_each(|word| out.emit(word, 1_u64)),
        |count, more| *count += more,
    )?;

    // Each rank keeps only its own commonest, so no rank ever holds all the words.
    let commonest = counts.fold(
        BTreeSet::new(),
        |best, (word, count)| {
            best.insert((Reverse(*count), word.clone()));
            if best.len() > SHOWN {
                best.pop_last();
            }
        },
        |best, others| best.extend(others),
    )?;
    let different = counts.count()?;

    if world.rank() == 0 {
        for (Reverse(count), word) in commonest.iter().take(SHOWN) {
            println!("{count} {word}");
        }
        println!("{different} different words");
    }
    Ok(())
}
