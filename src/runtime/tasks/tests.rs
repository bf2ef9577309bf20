//! The real runtime under shuttle, which tries many interleavings of its locks and tasks.

use std::sync::Arc;

use super::platform::{Lock, Platform};
use super::{Fabric, Tasks};
use crate::actor::backprop::{Group, Learning, Lessons, Placement, Plan, Progress, Teacher};
use crate::data::Scaling;
use crate::runtime::pool::Pool;
use crate::{Control, Dataset, Feedback, Network, Optimizer, Schedule, Tanh};

struct Shuttle;

impl Platform for Shuttle {
    type Lock<T: Send> = shuttle::sync::Mutex<T>;
    type Task<T: Send + 'static> = shuttle::future::JoinHandle<T>;

    fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Self::Task<T> {
        shuttle::future::spawn(task)
    }

    async fn join<T: Send + 'static>(task: Self::Task<T>) -> Option<T> {
        task.await.ok()
    }
}

impl<T: Send> Lock<T> for shuttle::sync::Mutex<T> {
    fn new(value: T) -> Self {
        Self::new(value)
    }

    fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        access(&mut self.lock().unwrap())
    }
}

const STEPS: u64 = 3;

fn network() -> Network {
    Network::builder(2).layer(2, Tanh).layer(1, Tanh).skip_from("input").build().unwrap()
}

fn cast(schedule: Schedule) -> (Fabric, Vec<Group>, Teacher) {
    let (network, rule) = (network(), Optimizer::sgd(0.5).rule(1));
    let learning = Learning {
        rule,
        schedule,
        feedback: Feedback::Backpropagation,
        keeps_previous: false,
        seed: 1,
    };
    let plan = Arc::new(Plan::new(&network, 1, true, Some(learning)));
    let placement = Placement::lone(&network);
    let groups: Vec<_> = placement
        .groups
        .iter()
        .map(|members| Group::new(&plan, &network, members.clone()))
        .collect();
    let fabric =
        Fabric { routes: placement.routes(&plan), homes: vec![0; groups.len()], observer: None };
    let data = Dataset::from_slices(&[0., 1., 1., 0., 1., 1.], 2, &[1., 1., 0.], 1).unwrap();
    let lessons = Lessons { data, scaling: Scaling::identity(2, 1), batch: 1, shuffle: None };
    let mut teacher = Teacher::new(plan, lessons, Progress::default(), Control::new());
    teacher.assign(STEPS);
    (fabric, groups, teacher)
}

fn digest(groups: &[Group]) -> String {
    let mut network = network();
    groups.iter().for_each(|group| group.lone().write_to(&mut network));
    network.weights_digest()
}

/// Shuttle fails a test whose tasks deadlock.
fn explore(test: impl Fn() + Clone + Send + Sync + 'static) {
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 18;
    config.failure_persistence = shuttle::FailurePersistence::None;
    shuttle::Runner::new(
        shuttle::scheduler::RandomScheduler::new_from_seed(1, 500),
        config.clone(),
    )
    .run(test.clone());
    shuttle::Runner::new(shuttle::scheduler::PctScheduler::new_from_seed(1, 4, 500), config)
        .run(test);
}

fn train(schedule: Schedule) -> Vec<Group> {
    let (fabric, groups, mut teacher) = cast(schedule);
    let mut tasks = Tasks::start(&Shuttle, fabric, groups);
    assert_eq!(shuttle::future::block_on(tasks.settle(&mut teacher)), Ok(Vec::new()));
    assert_eq!(teacher.progress.steps, STEPS);
    shuttle::future::block_on(tasks.stop()).unwrap()
}

#[test]
fn every_interleaving_of_start_steps_and_stop_gives_the_same_bits() {
    let (fabric, mut groups, mut teacher) = cast(Schedule::Lockstep);
    Pool::new(fabric).unwrap().run(&mut groups, &mut teacher);
    let expected = digest(&groups);
    explore(move || assert_eq!(digest(&train(Schedule::Lockstep)), expected));
}

#[test]
fn every_interleaving_of_a_pipeline_delivers_every_signal() {
    explore(|| {
        let groups = train(Schedule::Pipelined { in_flight: 3, keep_weights: true });
        let count = |of: fn(&Group) -> u64| groups.iter().map(of).sum::<u64>();
        assert_eq!(
            [count(|g| g.lone().signals().sent), count(|g| g.lone().signals().delivered)],
            [STEPS * 10; 2]
        );
    });
}

#[test]
fn dropping_it_in_mid_step_ends_every_task() {
    explore(|| {
        let (fabric, groups, mut teacher) = cast(Schedule::Lockstep);
        let mut tasks = Tasks::start(&Shuttle, fabric, groups);
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        let _ = std::pin::pin!(tasks.settle(&mut teacher)).poll(&mut context);
        let running = std::mem::take(&mut tasks.running);
        drop(tasks);
        assert!(running.into_iter().all(|task| shuttle::future::block_on(task).is_ok()));
    });
}
