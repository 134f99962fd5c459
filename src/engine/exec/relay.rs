//! Passes a value from one batch to the next, so that batches on different threads use it in their order.

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::error::{Error, Result};

pub struct Relay<T> {
    /// Where the holder of the latest baton will pass the value.
    last: Receiver<T>,
}

/// One place in the order. Dropping it without passing it on fails all later ones.
pub struct Baton<T> {
    value: Option<T>,
    from: Receiver<T>,
    to: Sender<T>,
}

impl<T> Relay<T> {
    pub fn new(value: T) -> Self {
        let (first, last) = bounded(1);
        first.send(value).unwrap_or_else(|_| unreachable!("the receiver is at hand"));
        Self { last }
    }

    /// The next place in the order.
    pub fn baton(&mut self) -> Baton<T> {
        let (to, next) = bounded(1);
        Baton { value: None, from: std::mem::replace(&mut self.last, next), to }
    }
}

impl<T> Baton<T> {
    /// Waits until all earlier holders have passed the value on.
    pub fn wait(&mut self) -> Result<&mut T> {
        let value = match self.value.take() {
            Some(value) => value,
            None => self.from.recv().map_err(|_| Error::failed("an earlier batch has failed"))?,
        };
        Ok(self.value.insert(value))
    }

    /// Call it after `wait` has succeeded.
    pub fn pass_on(self) {
        if let Some(value) = self.value {
            // This fails only if no later holder is left.
            let _ = self.to.send(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holders_have_the_value_in_the_order_of_their_batons() {
        let mut relay = Relay::new(Vec::new());
        let batons: Vec<_> = (0..4).map(|number| (number, relay.baton())).collect();
        std::thread::scope(|scope| {
            for (number, mut baton) in batons.into_iter().rev() {
                scope.spawn(move || {
                    baton.wait().unwrap().push(number);
                    baton.pass_on();
                });
            }
        });
        assert_eq!(relay.baton().wait().unwrap(), &[0, 1, 2, 3]);
    }

    #[test]
    fn a_baton_that_is_dropped_fails_the_next() {
        let mut relay = Relay::new(());
        drop(relay.baton());
        assert!(relay.baton().wait().is_err());
    }
}
