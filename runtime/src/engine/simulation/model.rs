//! MPI's matching at one rank, as two plain lists. It shares no code with the engine.

/// A message, by its number in the simulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Letter {
    pub number: usize,
    pub context: u64,
    pub source: usize,
    pub tag: u32,
}

/// What a receive or a probe asks for. `None` is the wildcard.
#[derive(Clone, Copy, Debug)]
pub struct Wish {
    pub context: u64,
    pub source: Option<usize>,
    pub tag: Option<u32>,
}

impl Wish {
    fn accepts(&self, letter: &Letter) -> bool {
        self.context == letter.context
            && self.source.is_none_or(|source| source == letter.source)
            && self.tag.is_none_or(|tag| tag == letter.tag)
    }
}

#[derive(Default)]
pub struct Model {
    /// With the number of each receive, oldest first.
    pub posted: Vec<(Wish, usize)>,
    /// In the order of arrival.
    pub waiting: Vec<Letter>,
}

impl Model {
    /// The receive that takes a message as it arrives, if there is one.
    pub fn arrive(&mut self, letter: Letter) -> Option<usize> {
        let taker = self.posted.iter().position(|(wish, _)| wish.accepts(&letter));
        if taker.is_none() {
            self.waiting.push(letter);
        }
        taker.map(|at| self.posted.remove(at).1)
    }

    pub fn probe(&self, wish: &Wish) -> Option<Letter> {
        self.waiting.iter().copied().find(|letter| wish.accepts(letter))
    }

    pub fn take(&mut self, wish: &Wish) -> Option<Letter> {
        let at = self.waiting.iter().position(|letter| wish.accepts(letter))?;
        Some(self.waiting.remove(at))
    }

    /// False if the receive has matched.
    pub fn cancel(&mut self, receive: usize) -> bool {
        self.posted.extract_if(.., |(_, number)| *number == receive).count() == 1
    }
}
