//! Shares work among threads, where there are any.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;

/// More would add memory, and wait for the steps that only one thread can do.
const MOST_THREADS: usize = 8;
/// As much as a main thread has, since match conditions recurse.
const STACK_SIZE: usize = 8 << 20;
pub(crate) const NOT_POISONED: &str = "no other thread has panicked";

/// The results of `work` in the order of `items`, from no more than `threads` threads.
pub fn map<T, R: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> impl Iterator<Item = R> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    map_blocking(items, threads.min(cores).min(MOST_THREADS), work)
}

/// As [`map`], for work that waits for a disk or a server, and so gains from more threads than cores.
pub fn map_blocking<T, R: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> impl Iterator<Item = R> {
    let (queue, results) = (Mutex::new(items.enumerate()), Mutex::new(BTreeMap::new()));
    let next = || queue.lock().expect(NOT_POISONED).next();
    let drain = || {
        while let Some((index, item)) = next() {
            let result = work(item);
            results.lock().expect(NOT_POISONED).insert(index, result);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // If it cannot start, the others do its share.
            let _ = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, drain);
        }
        drain();
    });
    results.into_inner().expect(NOT_POISONED).into_values()
}
