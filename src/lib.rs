//! Holds the examples, whole-job tests and benchmarks that span the crates, and has the code in
//! the manual compiled and run.

macro_rules! pages {
    ($($module:ident $path:literal)*) => { $(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $module {}
    )* };
}

pages! {
    readme "../README.md"
    collectives "../docs/collectives.md"
    messages "../docs/messages.md"
    patterns "../docs/patterns.md"
    profiling "../docs/profiling.md"
    testing "../docs/testing.md"
    tutorial "../docs/tutorial.md"
}
