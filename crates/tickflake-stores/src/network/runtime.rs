use tickflake::{Error, ErrorKind, Result};

/// A runtime that runs only while a call is in it, and that can be dropped inside another.
pub struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    pub fn new() -> Result<Self> {
        match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => Ok(Self(Some(runtime))),
            Err(cause) => Err(Error::new(
                ErrorKind::System,
                format!("cannot start a client: {cause}; check this process's limits"),
            )),
        }
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("taken only by drop").block_on(work)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
