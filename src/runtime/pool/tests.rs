use std::sync::Arc;

use super::Pool;
use crate::actor::protocol::{Actor, COORDINATOR, Coordinator, Delivery, Message, Outbox, Route};
use crate::actor::{Cause, Failure};
use crate::runtime::Fabric;

const ACTORS: u32 = 10;
const STEPS: u64 = 200;

#[derive(Clone, Default)]
struct Total(u64);

impl Message for Total {
    fn reopen(&mut self) {
        self.0 = 0;
    }

    fn sent_at(&self) -> u64 {
        0
    }
}

/// Answers each step with its number times the step.
struct Adder {
    number: u64,
    heard: u64,
    panics_at: Option<u64>,
}

impl Actor for Adder {
    type Message = Total;
    type Scratch = ();

    fn handle(
        &mut self,
        Delivery { step, .. }: Delivery<Total>,
        (): &mut (),
        outbox: &mut dyn Outbox<Total>,
    ) -> Result<(), Failure> {
        self.heard += 1;
        assert!(self.panics_at != Some(step), "told to");
        outbox.post(1, step, &mut |total| total.0 += self.number * step);
        Ok(())
    }
}

struct Asker(Vec<u64>);

impl Coordinator<Total> for Asker {
    fn start(&mut self, outbox: &mut dyn Outbox<Total>) -> Result<(), Failure> {
        if (self.0.len() as u64) < STEPS {
            outbox.post(0, self.0.len() as u64, &mut |_| {});
        }
        Ok(())
    }

    fn handle(
        &mut self,
        heard: Delivery<Total>,
        outbox: &mut dyn Outbox<Total>,
    ) -> Result<(), Failure> {
        self.0.push(heard.message.0);
        self.start(outbox)
    }
}

fn cast(threads: usize) -> (Pool<Adder>, Vec<Adder>) {
    let routes = Arc::new([
        Route { senders: vec![COORDINATOR], listeners: (0..ACTORS).collect() },
        Route { senders: (0..ACTORS).collect(), listeners: vec![COORDINATOR] },
    ]);
    let fabric = Fabric { routes, homes: (0..ACTORS as usize).collect(), observer: None };
    let adders = (1..=ACTORS.into()).map(|number| Adder { number, heard: 0, panics_at: None });
    (Pool::on_threads(fabric, threads).unwrap(), adders.collect())
}

fn assert_runs_whole(mut pool: Pool<Adder>, mut adders: Vec<Adder>) {
    for _ in 0..2 {
        let mut asker = Asker(Vec::new());
        assert_eq!(pool.run(&mut adders, &mut asker), []);
        assert_eq!(asker.0, Vec::from_iter((0..STEPS).map(|step| 55 * step)));
    }
}

#[test]
fn any_number_of_threads_delivers_everything() {
    for threads in [1, 2, 5] {
        let (pool, adders) = cast(threads);
        assert_eq!(pool.workers.len(), threads);
        assert_runs_whole(pool, adders);
    }
}

#[test]
fn a_run_ends_even_if_some_workers_never_get_a_thread() {
    let (mut pool, adders) = cast(5);
    pool.helpers = Some(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    assert_runs_whole(pool, adders);
}

#[test]
fn after_a_panic_the_other_listeners_still_get_that_message_once() {
    for threads in [1, 3] {
        let (mut pool, mut adders) = cast(threads);
        adders[3].panics_at = Some(7);
        let failures = pool.run(&mut adders, &mut Asker(Vec::new()));
        let found: Vec<_> =
            failures.into_iter().map(|failure| (failure.step, *failure.cause)).collect();
        assert_eq!(found, [(7, Cause::Panic("told to".into()))]);
        assert!(adders.iter().all(|adder| adder.heard == 8));
    }
}
