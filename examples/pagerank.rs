//! PageRank on a made-up web. Each rank knows the links out of its block of pages, and first sends
//! each link to the rank that has its target. The result is the same on any number of ranks.
//!
//!     pcdprun -n 4 target/release/examples/pagerank [PAGES]

use pcdp::{Error, Parts};

const DAMPING: f64 = 0.85;
const TOLERANCE: f64 = 1e-12;

/// Every fifth page links to nothing.
fn links_from(page: usize, pages: usize) -> impl Iterator<Item = usize> {
    (1..=page % 5).map(move |link| (page * page / link + 7 * link) % pages)
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let pages = std::env::args().nth(1).map_or(Ok(1000), |it| it.parse().map_err(Error::other))?;
    let mine = world.block(pages);

    let mut outgoing = vec![Vec::new(); world.size()];
    for from in mine.clone() {
        links_from(from, pages).for_each(|to| outgoing[world.owner(pages, to)].push([from, to]));
    }
    let counts: Vec<usize> = outgoing.iter().map(Vec::len).collect();
    let incoming = world.alltoallv(&outgoing.concat(), &counts)?.into_vec();

    let degrees: Vec<f64> = mine.clone().map(|it| links_from(it, pages).count() as f64).collect();
    let (mut scores, mut shares) = (vec![1.0 / pages as f64; mine.len()], Parts::default());
    for step in 1.. {
        // A page shares its score among its links, or with none among all pages.
        let each: Vec<f64> = scores.iter().zip(&degrees).map(|(it, n)| it / n.max(1.0)).collect();
        world.allgatherv_into(&each, &mut shares)?;
        let stranded = scores.iter().zip(&degrees).filter(|(_, links)| **links == 0.0);
        let stranded = world.exact_sum(stranded.map(|(score, _)| score))?;

        let mut next = vec![(1.0 - DAMPING + DAMPING * stranded) / pages as f64; mine.len()];
        for &[from, to] in &incoming {
            next[to - mine.start] += DAMPING * shares.as_slice()[from];
        }
        let settled = next.iter().zip(&scores).all(|(new, old)| (new - old).abs() < TOLERANCE);
        scores = next;
        if world.all(settled)? {
            let higher =
                |best: (f64, usize), it: (f64, usize)| if it.0 > best.0 { it } else { best };
            let (score, page) = scores.into_iter().zip(mine).fold((0.0, 0), higher);
            let (score, page) = world.max_loc(score, page)?;
            if world.rank() == 0 {
                println!("{step} steps, page {page} leads with {score}");
            }
            break;
        }
    }
    Ok(())
}
