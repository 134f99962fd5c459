//! Runs independent tasks side by side, on as many threads as the pool has connections for.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::{Scope, ScopedJoinHandle};

use parking_lot::Mutex;

use crate::db::{Pool, Share};
use crate::error::Result;

pub type Task<'a, T = ()> = Box<dyn FnOnce() -> Result<T> + Send + 'a>;

thread_local! {
    /// The pool of the command that this thread works for. Without one, tasks run in turn.
    static POOL: RefCell<Option<Arc<Pool>>> = const { RefCell::new(None) };
}

/// Lets `work` spread its tasks over this pool.
pub fn within<T>(pool: &Arc<Pool>, work: impl FnOnce() -> T) -> T {
    let outer = POOL.replace(Some(pool.clone()));
    let result = work();
    POOL.set(outer);
    result
}

/// Starts a thread that takes over the caller's part of the pool. The caller may go on only with the command's main
/// session and one more.
pub fn hand_over<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> ScopedJoinHandle<'s, T> {
    let pool = POOL.with_borrow(Clone::clone);
    scope.spawn(move || {
        POOL.set(pool);
        work()
    })
}

fn share() -> Option<Share> {
    POOL.with_borrow(|pool| pool.as_ref()?.for_thread())
}

fn spawn<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    share: Share,
    work: impl FnOnce() -> T + Send + 's,
) -> ScopedJoinHandle<'s, T> {
    hand_over(scope, move || {
        let _share = share;
        work()
    })
}

/// Runs every task to its end. The first in order that fails gives the error. No task may wait for another.
pub fn all<T: Send>(tasks: Vec<Task<T>>) -> Result<Vec<T>> {
    let waiting = Mutex::new(tasks.into_iter().enumerate());
    let next = || waiting.lock().next();
    let run = |(position, task): (usize, Task<T>)| (position, task());
    let mut done = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        let mut done = Vec::new();
        while let Some(own) = next() {
            // Other work may have given its shares back since the last task.
            while let Some(share) = share()
                && let Some(first) = next()
            {
                let tasks = std::iter::once(first).chain(std::iter::from_fn(next));
                threads.push(spawn(scope, share, move || tasks.map(run).collect::<Vec<_>>()));
            }
            done.push(run(own));
        }
        done.extend(threads.into_iter().flat_map(join));
        done
    });
    done.sort_by_key(|(position, _)| *position);
    done.into_iter().map(|(_, result)| result).collect()
}

/// The same for two tasks, whose results may differ in type.
pub fn both<A: Send, B>(
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    let (first, second) = match share() {
        None => (first(), second()),
        Some(share) => std::thread::scope(|scope| {
            let thread = spawn(scope, share, first);
            let second = second();
            (join(thread), second)
        }),
    };
    Ok((first?, second?))
}

pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Does the same work for each item. The results are in the order of the items.
pub fn each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let work = &work;
    all(items.into_iter().map(|item| Box::new(move || work(item)) as Task<T>).collect())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    use super::*;
    use crate::error::Error;

    #[test]
    fn tasks_meet_on_as_many_threads_as_the_pool_covers() {
        let meeting = Barrier::new(3);
        let threads = within(&Pool::new(Some(15), None), || {
            each(0..30, |_| {
                meeting.wait();
                Ok(std::thread::current().id())
            })
        });
        assert_eq!(threads.unwrap().into_iter().collect::<HashSet<_>>().len(), 3);
    }

    #[test]
    fn nested_tasks_all_run_and_keep_their_order_however_small_the_pool() {
        for limit in [1, 15, 151] {
            let ran = Mutex::new(0);
            let run = |failing: usize| {
                each(0..20, |tens| {
                    each(tens * 10..tens * 10 + 10, |number| {
                        *ran.lock() += 1;
                        if number < failing { Ok(number) } else { Err(Error::failed(number.to_string())) }
                    })
                })
            };
            within(&Pool::new(Some(limit), None), || {
                assert!(run(200).unwrap().concat().into_iter().eq(0..200));
                assert_eq!(run(57).unwrap_err().to_string(), "57");
            });
            assert_eq!(*ran.lock(), 400);
        }
    }
}
