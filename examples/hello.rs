//! Every rank runs the same program, and tells itself from the others by its number.
//!
//!     pcdprun -n 4 target/release/examples/hello

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    println!("Hello from rank {} of {}", world.rank(), world.size());
    Ok(())
}
