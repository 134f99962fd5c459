//! Runs independent tasks on threads of their own.

use std::thread::ScopedJoinHandle;

use crate::error::Result;

pub type Task<'a, T = ()> = Box<dyn FnOnce() -> Result<T> + Send + 'a>;

/// Runs every task to its end. The first in order that fails gives the error.
pub fn all<T: Send>(tasks: Vec<Task<T>>) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = tasks.into_iter().map(|task| scope.spawn(task)).collect();
        threads.into_iter().map(join).collect()
    })
}

/// The same for two tasks, whose results may differ in type.
pub fn both<A: Send, B>(
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let thread = scope.spawn(first);
        let second = second();
        Ok((join(thread)?, second?))
    })
}

pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Does the same work for each item, all at once. The results are in the order of the items.
pub fn each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let work = &work;
    all(items.into_iter().map(|item| Box::new(move || work(item)) as Task<T>).collect())
}
