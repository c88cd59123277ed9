//! Ranks pages by their links. Each line of the files is a link, `from to`. Each round's result
//! stays on the ranks and feeds the next, and the links are shuffled only once.
//!
//!     pcdprun -n 4 target/release/examples/mapreduce_pagerank FILE...

use pcdp_patterns::MapReduce;

const DAMPING: f64 = 0.85;
const ROUNDS: usize = 40;
const SHOWN: usize = 10;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;

    let pairs = MapReduce::new(&world).lines(std::env::args_os().skip(1))?.try_map(|line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [from, to] => Ok(Some((from.to_owned(), to.to_owned()))),
            _ => Err("a link is two words: from and to".into()),
        }
    })?;
    let links = pairs.map_reduce(
        |pair, out| {
            if let Some((from, to)) = pair {
                out.emit(from, vec![to.clone()]);
                out.emit(to, Vec::new());
            }
        },
        |targets, more| targets.extend(more),
    )?;
    let pages = links.count()? as f64;

    let add = |total: &mut f64, more| *total += more;
    let mut scores = links.map_values(|_| 1.0 / pages)?;
    for _ in 0..ROUNDS {
        let votes = links.join(&scores)?.map_reduce(
            |(page, (targets, score)), out| {
                out.emit(page, 0.0);
                targets.iter().for_each(|to| out.emit(to, DAMPING * score / targets.len() as f64));
            },
            add,
        )?;
        // What damping and the pages without links have kept back is shared by all.
        let given = votes.fold(0.0, |total, (_, votes)| *total += votes, add)?;
        scores = votes.map_values(|votes| votes + (1.0 - given) / pages)?;
    }

    let mut scores = scores.collect()?.unwrap_or_default();
    scores.sort_by(|left, right| right.1.total_cmp(&left.1));
    for (page, score) in scores.iter().take(SHOWN) {
        println!("{page} {score:.4}");
    }
    Ok(())
}
