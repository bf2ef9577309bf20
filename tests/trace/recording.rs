use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use neuractor::actor::{Event as Live, Observer};
use neuractor::engine::Replay;
use neuractor::runtime::sim::Order;
use neuractor::trace::{Event, Kind, TraceError};
use neuractor::{
    Error, Feedback, Identity, Mean, Missing, Network, Optimizer, Runtime, Schedule, Tanh,
};

use crate::common::*;

/// What the neurons really held, by step and id: when they fired, and after they learned.
#[derive(Default)]
struct Spy(Mutex<BTreeMap<(u64, u32, Kind), Vec<f32>>>);

impl Observer for Spy {
    fn observe(&self, event: &Live<'_>) {
        let (key, numbers) = match *event {
            Live::Fired { step, neuron, parameters, .. } => {
                ((step, neuron, Kind::Signal), parameters)
            }
            Live::Learned { step, neuron, parameters, .. } => {
                ((step, neuron, Kind::Update), parameters)
            }
            _ => return,
        };
        self.0.lock().unwrap().insert(key, numbers.to_vec());
    }
}

/// The weights in `events` are the neurons' own, and each sum and error follows from its terms.
fn check(events: &[Event], spy: &Spy, has_only_sums: bool) {
    let held = spy.0.lock().unwrap();
    let mut groups = BTreeMap::<_, Vec<&Event>>::new();
    events
        .iter()
        .for_each(|e| groups.entry((e.step, e.receiver, e.kind, e.sample)).or_default().push(e));
    let chain = |step, neuron, kind, sample| {
        let terms = groups.get(&(step, Some(neuron), kind, sample)).into_iter().flatten();
        terms.fold(0.0, |sum, term| term.value.unwrap().mul_add(term.weight.unwrap(), sum))
    };
    for (&(step, neuron, kind, sample), group) in &groups {
        let Some(neuron) = neuron else { continue };
        let all = |part: fn(&Event) -> Option<f32>| {
            group.iter().map(|e| part(e).unwrap()).collect::<Vec<_>>()
        };
        let seen = held.get(&(step, neuron, Kind::Signal)).and_then(|seen| seen.split_last());
        match kind {
            Kind::Update => assert_eq!(all(|e| e.value), held[&(step, neuron, kind)]),
            Kind::Signal => assert_eq!(all(|e| e.weight), seen.unwrap().1),
            Kind::Activation if has_only_sums => {
                assert_eq!(
                    all(|e| e.before),
                    [chain(step, neuron, Kind::Signal, sample) + seen.unwrap().0]
                );
            }
            // A crashed neuron ignores what it remembers of its deltas.
            Kind::Delta if step >= 20 && group[0].before == Some(0.0) => {}
            Kind::Delta if groups.contains_key(&(step, Some(neuron), Kind::Feedback, sample)) => {
                assert_eq!(
                    all(|e| e.before),
                    [chain(step, neuron, Kind::Feedback, sample)],
                    "{}",
                    group[0]
                );
            }
            _ => {}
        }
    }
    assert!(groups.keys().any(|key| key.2 == Kind::Update));
}

#[test]
fn every_derived_number_is_the_one_the_neuron_used() {
    let kept = Schedule::Pipelined { in_flight: 3, keep_weights: true };
    let trainers = [
        trainer().batch(1),
        trainer().optimizer(Optimizer::adam(0.01).weight_decay(0.01)).batch(5).epochs(6),
        // From eight samples on, sparse and dense links add their gradients up differently.
        trainer().batch(11).epochs(10),
        trainer().optimizer(Optimizer::sgd(0.05).momentum(0.9)),
        trainer().optimizer(Optimizer::rprop()).batch(24).epochs(30),
        trainer().schedule(Schedule::Stale(2)),
        trainer().schedule(PIPELINE).threads(2),
        trainer().schedule(kept).runtime(Runtime::Sim).order(Order::Adversarial),
        trainer().schedule(PIPELINE).faults(faults()).order(Order::Random),
        trainer().faults(faults().missing(Missing::LastValue)),
        trainer().feedback(Feedback::Alignment),
    ];
    let means =
        Network::builder(3).layer(4, Tanh).layer(3, Tanh).input_function(Mean).layer(2, Identity);
    let networks = [(network(), true), (sparse_network(), true), (means.build().unwrap(), false)];
    for (trainer, (network, has_only_sums)) in
        trainers.iter().flat_map(|t| networks.iter().map(move |n| (t, n)))
    {
        // The last two start reading, and recording, in the middle of a pipeline.
        for (steps, last) in [(0..99, 99), (17..22, 99), (0..99, 5)] {
            let spy = Arc::new(Spy::default());
            let trainer = trainer.clone().observer(spy.clone());
            let (scene, report) =
                record_with(trainer, network.clone(), |all| all.steps(steps).last(last));
            report.unwrap();
            let trace = scene.open();
            check(&events(&trace, 0..99), &spy, *has_only_sums);
            check(&events(&trace, trace.recorded().end - 2..99), &spy, *has_only_sums);
            Replay::new(&trace).run().unwrap();
        }
    }
}

#[test]
fn rewiring_between_epochs_is_followed() {
    let spy = Arc::new(Spy::default());
    let (scene, report) = record_with(
        trainer().prune_and_regrow(0.3).observer(spy.clone()),
        sparse_network(),
        |all| all,
    );
    check(&events(&scene.open(), 0..36), &spy, true);
    let replayed = Replay::new(&scene.open()).run().unwrap();
    assert_eq!(replayed.report.unwrap().weights_digest, report.unwrap().weights_digest);
}

#[test]
fn tracing_never_changes_a_lockstep_run() {
    for trainer in
        [trainer(), trainer().optimizer(Optimizer::default()).schedule(Schedule::Stale(2))]
    {
        let plain = trainer.fit(&mut network(), &data()).unwrap();
        for runtime in [Runtime::Auto, Runtime::Tasks, Runtime::Sim, Runtime::Pool] {
            for steps in [0..u64::MAX, 7..19, 30..99] {
                let traced = record_with(trainer.clone().runtime(runtime), network(), |all| {
                    all.steps(steps)
                });
                let traced = traced.1.unwrap();
                assert_eq!(
                    (&traced.weights_digest, traced.signals),
                    (&plain.weights_digest, plain.signals)
                );
                assert_eq!(traced.runtime == Runtime::Pool, runtime == Runtime::Pool);
            }
        }
    }
}

#[test]
fn the_summary_counts_what_a_reader_sees_and_the_run_sent() {
    let (scene, report) = record(trainer().faults(faults()));
    let (summary, signals) = (scene.open().summary().unwrap(), report.unwrap().signals);
    let mut counts = BTreeMap::new();
    events(&scene.open(), 0..99)
        .iter()
        .for_each(|event| *counts.entry(event.kind).or_insert(0) += 1);
    assert_eq!(summary.events, counts);
    assert_eq!(counts[&Kind::Signal] + counts[&Kind::Feedback], 2 * signals.sent);
    assert_eq!(summary.lost.values().sum::<u64>(), signals.dropped);
}

#[test]
fn a_filter_keeps_exactly_its_part_of_the_whole() {
    let trainer = trainer().faults(faults());
    let (whole, _) = record(trainer.clone());
    let all = events(&whole.open(), 0..99);
    let filtered = |filter: &dyn Fn(_) -> _| {
        let (scene, _) = record_with(trainer.clone(), network(), filter);
        assert!(scene.path.metadata().unwrap().len() < whole.path.metadata().unwrap().len());
        assert!(whole.open().diff(&scene.open()).unwrap().is_same());
        let events = events(&scene.open(), 0..99).into_iter();
        events.map(|mut event| (event.cause = None, event).1).collect::<Vec<_>>()
    };
    let part = |keep: &dyn Fn(&Event) -> bool| {
        all.iter()
            .copied()
            .filter(keep)
            .map(|mut event| (event.cause = None, event).1)
            .collect::<Vec<_>>()
    };
    for kind in
        [Kind::Loss, Kind::Activation, Kind::Delta, Kind::Update, Kind::Fault, Kind::Feedback]
    {
        assert_eq!(filtered(&|all| all.kinds([kind])), part(&|event| event.kind == kind));
    }
    let is_ours = |id: Option<u32>| matches!(id, Some(4 | 12 | 13));
    let expected = part(&|event| match event.kind {
        Kind::Loss => true,
        Kind::Fault => is_ours(event.sender) || is_ours(event.receiver),
        Kind::Feedback => is_ours(event.sender),
        _ => is_ours(event.receiver),
    });
    assert_eq!(filtered(&|all| all.layers(["output"]).neurons(["hidden1[1]"])), expected);
}

#[test]
fn what_is_left_out_is_marked() {
    let (scene, _) = record_with(trainer(), network(), |all| all.steps(10..20).last(4));
    let (trace, whole) = (scene.open(), record(trainer()).0);
    let all = events(&trace, 0..99);
    let gaps = [all[0], all[all.len() - 1]].map(|event| event.gap.map(|gap| (gap.from, gap.until)));
    assert_eq!((trace.recorded(), gaps), (16..20, [Some((0, Some(16))), Some((20, Some(36)))]));
    let values = |events: &[Event]| events.iter().map(|event| event.value).collect::<Vec<_>>();
    assert_eq!(values(&all[1..all.len() - 1]), values(&events(&whole.open(), 16..20)));
}

#[test]
fn keeping_the_last_steps_bounds_the_file() {
    let size = |epochs| {
        let (scene, report) = record_with(trainer().epochs(epochs), network(), |all| all.last(20));
        let replayed = Replay::new(&scene.open()).run().unwrap();
        assert_eq!(replayed.report.unwrap().weights_digest, report.unwrap().weights_digest);
        assert_eq!(scene.open().recorded(), 12 * epochs - 20..12 * epochs);
        scene.path.metadata().unwrap().len()
    };
    assert!(size(900) < 2 * size(21));
}

#[test]
fn a_wrong_filter_leaves_an_older_trace_alone() {
    let (scene, _) = record(trainer());
    let fit = |options| trainer().trace(options).fit(&mut network(), &data()).unwrap_err();
    assert!(matches!(
        fit(scene.options().layers(["nope"])),
        Error::Trace(TraceError::UnknownLayer { .. })
    ));
    assert!(matches!(
        fit(scene.options().neurons([99])),
        Error::Trace(TraceError::UnknownNeuron(_))
    ));
    assert!(matches!(fit(scene.options().last(0)), Error::Trace(TraceError::Setting(_))));
    assert_eq!(scene.open().recorded(), 0..36);
}
