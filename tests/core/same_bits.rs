use neuractor::actor::fault::Overflow;
use neuractor::runtime::sim::Order;
use neuractor::{
    Fault, Faults, Feedback, Network, NeuronId, Optimizer, Predictor, Relu, Runtime, Schedule,
    Tanh, Trainer,
};
use proptest::prelude::*;

use crate::common::{Dice, cases, outcome, run};

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn every_runtime_and_thread_count_gives_the_same_bits(seed: u64) {
        let mut dice = Dice::new(seed);
        let width = dice.pick(&[6, 20, 90]);
        let network = dice.network(width);
        let batch = dice.pick(&[1, 1, 2, 7, 8, 19, 64, 70]);
        let data = dice.data(&network, 2 * batch + 1, 0.4);
        let trainer = Trainer::new()
            .optimizer(dice.optimizer())
            .schedule(dice.pick(&[Schedule::Lockstep, Schedule::Lockstep, Schedule::Stale(2)]))
            .feedback(dice.pick(&[Feedback::Backpropagation, Feedback::Backpropagation, Feedback::Alignment]))
            .scale(neuractor::Scale::None)
            .holdout(0.0)
            .batch(batch)
            .epochs(2);
        let expected = outcome(&trainer.clone().threads(1), &network, &data);

        let mut others = vec![trainer.clone().group_size(1)];
        for threads in [1, 2, 5] {
            others.push(trainer.clone().threads(threads).group_size(1 + dice.below(width)));
            others.push(trainer.clone().threads(threads).runtime(Runtime::Tasks));
        }
        for order in [Order::Fifo, Order::Random, Order::Adversarial] {
            others.push(trainer.clone().runtime(Runtime::Sim).order(order));
        }
        // The smallest capacity: one batch in flight, and mailboxes that hold one signal.
        let cramped = Faults::new().with(Fault::Mailbox { capacity: 1, overflow: Overflow::Block });
        others.push(trainer.clone().runtime(Runtime::Tasks).threads(2).faults(cramped));
        for (index, other) in others.iter().enumerate() {
            prop_assert_eq!(&outcome(other, &network, &data), &expected, "variant {}", index);
        }
    }

    #[test]
    fn a_run_that_blows_up_blames_the_same_neuron_in_one_group_as_in_many(seed: u64) {
        let mut dice = Dice::new(seed);
        let network = dice.network(12);
        let data = dice.data(&network, 24, 0.2);
        let optimizer = Optimizer::sgd(dice.pick(&[1e6, 1e15, 1e30, 3e38]));
        let trainer = Trainer::new().optimizer(optimizer).batch(dice.pick(&[1, 3])).holdout(0.0).epochs(2);
        prop_assert_eq!(
            outcome(&trainer.clone().threads(1), &network, &data),
            outcome(&trainer.runtime(Runtime::Tasks), &network, &data)
        );
    }

    #[test]
    fn a_prediction_does_not_depend_on_its_batch_or_runtime(seed: u64) {
        let mut dice = Dice::new(seed);
        let network = dice.network(70);
        let data = dice.data(&network, 67, 0.3);
        let (mut singly, mut inputs, mut expected) = (Predictor::new(&network), vec![0.0; data.input_count()], vec![]);
        for row in 0..data.len() {
            data.write_inputs(row, &mut inputs);
            expected.extend(singly.predict(&inputs).unwrap());
        }
        for runtime in [Runtime::Pool, Runtime::Tasks, Runtime::Sim] {
            prop_assert_eq!(&Predictor::new(&network).runtime(runtime).threads(2).predict_all(&data).unwrap(), &expected);
        }
    }
}

fn wide() -> (Network, neuractor::Dataset) {
    let network = Network::builder(150)
        .layer(200, Relu)
        .layer(130, Tanh)
        .density(0.3)
        .layer(9, Tanh)
        .build()
        .unwrap();
    let data = Dice::new(2).data(&network, 200, 0.5);
    (network, data)
}

#[test]
fn layers_that_split_by_themselves_keep_their_bits() {
    let (network, data) = wide();
    let reports = [1, 2, 5].map(|threads| {
        run(&Trainer::new().batch(50).epochs(2).threads(threads), &network, &data).unwrap()
    });
    assert!(reports[0].actors < reports[1].actors && reports[1].actors < reports[2].actors);
    assert!(reports.iter().all(|report| report.weights_digest == reports[0].weights_digest));
}

/// The digest does not tell the two zeros apart, so this compares the files.
#[test]
fn a_weight_of_minus_zero_is_saved_alike_on_every_runtime() {
    let rows = [([0.0, 1.0], [1.0, 2.0]), ([0.0, 2.0], [3.0, -1.0])];
    let data = neuractor::Dataset::from_rows(rows).unwrap();
    let saved = [Runtime::Pool, Runtime::Tasks, Runtime::Sim].map(|runtime| {
        let mut network = Network::builder(2).layer(2, Tanh).build().unwrap();
        (2..4).for_each(|to| network.set_weight(NeuronId(0), NeuronId(to), -0.0).unwrap());
        crate::common::plain(0.1).runtime(runtime).fit(&mut network, &data).unwrap();
        network.to_bytes().unwrap()
    });
    assert!(saved[0] == saved[1] && saved[0] == saved[2]);
}

#[test]
fn a_sum_that_underflows_has_one_sign_whether_or_not_zeros_are_skipped() {
    let mut network = Network::builder(16).layer(64, neuractor::Identity).build().unwrap();
    for to in (16..80).map(NeuronId) {
        network.set_bias(to, -0.0).unwrap();
        (0..8).for_each(|from| network.set_weight(NeuronId(from), to, -1e-30).unwrap());
    }
    let row: [f32; 16] = std::array::from_fn(|input| if input < 8 { 1e-30 } else { 0.0 });
    let data = neuractor::Dataset::from_rows([(row, [0.0; 64]); 40]).unwrap();
    let mut predictor = Predictor::new(&network);
    let outputs = [predictor.predict(&row).unwrap(), predictor.predict_all(&data).unwrap()];
    assert!(outputs.concat().iter().all(|output| output.to_bits() == 0));
}

#[test]
fn groups_have_no_inbox_to_be_among_the_busiest() {
    let (network, data) = wide();
    let trainer = Trainer::new().schedule(Schedule::Stale(1)).epochs(1).group_size(50);
    assert_eq!(run(&trainer, &network, &data).unwrap().busiest, []);
}

/// The same seed must give the same bits on every machine and in every release.
#[test]
fn the_bits_do_not_drift() {
    let (network, data) = wide();
    let report = run(&Trainer::new().epochs(2), &network, &data).unwrap();
    assert_eq!(
        report.weights_digest,
        "5ec22c6b3433f2054aa8d7b5558d4370ebc9610e298ede81847c907c1659ea1a"
    );
}

#[test]
fn another_seed_gives_other_bits() {
    let (network, data) = wide();
    let [one, two] =
        [1, 2].map(|seed| run(&Trainer::new().epochs(1).seed(seed), &network, &data).unwrap());
    assert_ne!(one.weights_digest, two.weights_digest);
}
