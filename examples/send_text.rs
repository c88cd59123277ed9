//! One message: rank 0 sends a string to rank 1. Anything that serde can encode travels this way.
//!
//!     pcdprun -n 2 target/release/examples/send_text

const TAG: u32 = 99;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;

    if world.rank() == 0 {
        world.send_obj(&"ABCD", 1, TAG)?;
    } else if world.rank() == 1 {
        let (text, status) = world.recv_obj::<String>(0, TAG)?;
        println!("received {text} from rank {} with tag {}", status.source, status.tag);
    }
    Ok(())
}
