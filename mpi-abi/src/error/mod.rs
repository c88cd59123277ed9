//! Why a call failed: an error class, and a sentence for the user.

pub mod codes;
pub mod handler;

use crate::constants::*;
use crate::handle::CommHandle;
use crate::job::{self, Call};

pub type Result<T> = std::result::Result<T, Error>;

/// One word, so that success costs nothing to return.
pub struct Error(Box<Details>);

struct Details {
    code: i32,
    message: String,
    /// Whether the message already names the rank, the call and its place.
    complete: bool,
    /// Whether the job ends whatever the handler.
    fatal: bool,
    in_status: bool,
    /// Whose handler it goes to, where that is not an argument of the call.
    comm: Option<CommHandle>,
}

macro_rules! fail {
    ($code:expr, $($message:tt)*) => {
        Err($crate::error::Error::formatted($code, format_args!($($message)*)))
    };
}

macro_rules! ensure {
    ($condition:expr, $code:expr, $($message:tt)*) => {
        if !$condition {
            return $crate::error::fail!($code, $($message)*);
        }
    };
}

pub(crate) use {ensure, fail};

impl Error {
    #[cold]
    pub fn new(code: i32, message: String) -> Self {
        Self(Box::new(Details {
            code,
            message,
            complete: false,
            fatal: false,
            in_status: false,
            comm: None,
        }))
    }

    #[cold]
    #[inline(never)]
    pub fn formatted(code: i32, message: std::fmt::Arguments) -> Self {
        Self::new(code, message.to_string())
    }

    pub fn code(&self) -> i32 {
        self.0.code
    }

    /// Makes it the error of a call on several requests, one of which it is about.
    pub fn in_status(mut self) -> Self {
        self.0.in_status = true;
        self
    }

    /// What the call returns.
    pub fn returned_code(&self) -> i32 {
        if self.0.in_status { MPI_ERR_IN_STATUS } else { self.0.code }
    }

    pub fn comm(&self) -> Option<CommHandle> {
        self.0.comm
    }

    pub fn on(mut self, comm: CommHandle) -> Self {
        self.0.comm = Some(comm);
        self
    }

    pub fn is_fatal(&self) -> bool {
        self.0.fatal
    }

    pub fn fatal(mut self) -> Self {
        self.0.fatal = true;
        self
    }

    pub fn describe(&self, call: Call) -> String {
        let Details { message, complete, .. } = &*self.0;
        let rank = job::world().map_or(String::new(), |world| format!("rank {}, ", world.rank));
        if *complete {
            message.clone()
        } else {
            format!("{rank}{} at {}: {message}", call.name, call.site)
        }
    }
}

impl From<pcdp::Error> for Error {
    #[cold]
    fn from(error: pcdp::Error) -> Self {
        let code = match &error {
            pcdp::Error::InvalidRank(_) => MPI_ERR_RANK,
            pcdp::Error::InvalidArgument(_) => MPI_ERR_ARG,
            pcdp::Error::Truncated(_) => MPI_ERR_TRUNCATE,
            pcdp::Error::WrongType(_) => MPI_ERR_TYPE,
            pcdp::Error::Mismatch(_) => MPI_ERR_NOT_SAME,
            _ => MPI_ERR_OTHER,
        };
        let message = error.to_string().replace("Threading::Multiple", "MPI_THREAD_MULTIPLE");
        let mut converted = Self::new(code, message);
        // A refused wait leaves its operation running, on buffers that the program would take back.
        converted.0.fatal = matches!(error, pcdp::Error::Threading(_) | pcdp::Error::Ended(_));
        converted.0.complete = !matches!(error, pcdp::Error::Init(_));
        converted
    }
}
