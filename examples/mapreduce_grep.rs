//! Prints the lines that contain some text, in order and with their places, as `grep -FHn` does.
//!
//!     pcdprun -n 4 target/release/examples/mapreduce_grep TEXT FILE...

use pcdp::Error;
use pcdp_patterns::MapReduce;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let mut args = std::env::args().skip(1);
    let text = args.next().ok_or_else(|| Error::other("usage: mapreduce_grep TEXT FILE..."))?;

    let found = MapReduce::new(&world).lines(args)?.filter(|line| line.contains(&text))?;

    for line in found.collect()?.unwrap_or_default() {
        println!("{}:{}:{line}", line.path().display(), line.number());
    }
    Ok(())
}
