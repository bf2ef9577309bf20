//! Training, prediction, saving and loading.

use neuractor::kernel::exp;
use neuractor::model::function::Shared;
use neuractor::{
    Activation, Dataset, Identity, LeakyRelu, Max, Mean, Network, Optimizer, Predictor, Registry,
    Relu, Scale, Sigmoid, Tanh, Trainer,
};

use super::timing::{ByThreads, median};
use super::{Dice, Outcome};

pub const HEADER: &str = "\
Picoseconds a synapse and sample, with default threads; then the relative time with one thread, one \
a core and four a core. Building, saving and loading are in nanoseconds a synapse.\n\
case kind     synapses batch method   train   one core many    all   one core many single  build   save   load layers";

/// Synapses times samples in one timing.
const WORK: usize = 60_000_000;

const KINDS: [&str; 10] =
    ["narrow", "deep", "odd", "wide", "skip", "mixed", "user", "input", "sparse", "sparse"];

struct Swish;

impl Activation for Swish {
    fn name(&self) -> String {
        "swish".into()
    }

    fn value(&self, sum: f32) -> f32 {
        sum / (1.0 + exp(-sum))
    }

    fn slope(&self, sum: f32, value: f32) -> f32 {
        value + (1.0 - value) / (1.0 + exp(-sum))
    }
}

fn draw(kind: &str, dice: &mut Dice, times: usize) -> Outcome<Network> {
    let (depth, least, most) = match kind {
        "narrow" => (dice.size(1, 4), 2, 16),
        "deep" => (dice.size(8, 40), 8, 128),
        "wide" => (dice.size(1, 2), 700, 2500),
        "sparse" => (dice.size(1, 3), 300, 3000),
        "input" => (dice.size(1, 2), 16, 200),
        _ => (dice.size(1, 4), 17, 600),
    };
    let [least, most] = [least, most].map(|size| (size as f64 * (times as f64).sqrt()) as usize);
    let activations: [Shared<dyn Activation>; 4] =
        [Relu.into(), Tanh.into(), Sigmoid::default().into(), LeakyRelu::default().into()];
    let (activation, density) = (dice.pick(&activations), dice.share(0.001, 0.5));
    let mut builder = Network::builder(dice.size(least, most));
    for layer in 0..depth {
        let own = if kind == "user" { Swish.into() } else { activation.clone() };
        builder = builder.layer(dice.size(least, most), own);
        builder = match kind {
            "skip" if layer > 0 => builder.skip_from("input"),
            "sparse" => builder.density(density),
            "input" if layer == 0 => builder.input_function(Max),
            "input" => builder.input_function(Mean),
            _ => builder,
        };
    }
    let mut network = builder.layer(dice.size(1, 20), Identity).build()?;
    let ids: Vec<_> = network.neurons().map(|neuron| neuron.id()).collect();
    for &id in ids[network.input_count()..].iter().filter(|_| kind == "mixed") {
        network.set_activation(id, dice.pick(&activations))?;
    }
    Ok(network)
}

pub fn case(index: usize, dice: &mut Dice, times: usize) -> Outcome<String> {
    let (kind, shape) = (KINDS[index % KINDS.len()], dice.0.key(0));
    let network = draw(kind, &mut Dice(shape), times)?;
    let build = median(|| draw(kind, &mut Dice(shape), times).map(drop))?;
    let (synapses, batch) = (network.synapse_count(), dice.size(1, 1024));
    let (method, optimizer) =
        dice.pick(&[("sgd", Optimizer::sgd(1e-4)), ("adam", Optimizer::adam(1e-4))]);
    let rows = (WORK / (synapses + 2000)).max(128).next_multiple_of(batch).max(2 * batch);
    let (inputs, outputs) = (network.input_count(), network.output_count());
    let mut noise =
        |count: usize| (0..rows * count).map(|_| dice.0.unit() as f32 - 0.5).collect::<Vec<_>>();
    let samples = noise(inputs);
    let data = Dataset::from_slices(&samples, inputs, &noise(outputs), outputs)?;

    let trainer = Trainer::new().optimizer(optimizer).batch(batch).scale(Scale::None).holdout(0.0);
    let train = ByThreads::measure(
        |threads| {
            let trainer = threads.into_iter().fold(trainer.clone(), Trainer::threads);
            Ok(trainer.epochs(u64::MAX).start(&network, &data)?)
        },
        |training| Ok(training.run_epoch().map(drop)?),
    )?;
    let predict = ByThreads::measure(
        |threads| Ok(threads.into_iter().fold(Predictor::new(&network), Predictor::threads)),
        |predictor| Ok(predictor.predict_all(&data).map(drop)?),
    )?;
    let (mut predictor, mut output) = (Predictor::new(&network), vec![0.0; outputs]);
    let singles = &samples[..rows / 8 * inputs];
    let single = median(|| {
        Ok(singles.chunks(inputs).try_for_each(|row| predictor.predict_into(row, &mut output))?)
    })?;
    let folder = tempfile::tempdir()?;
    let (file, registry) = (folder.path().join("model"), Registry::new().with_activation(Swish));
    let save = median(|| Ok(network.save(&file)?))?;
    let load = median(|| Ok(Network::load_with(&file, &registry).map(drop)?))?;

    let ps = |seconds: f64, rows: usize| seconds * 1e12 / (rows * synapses) as f64;
    let [build, save, load] = [build, save, load].map(|seconds| seconds * 1e9 / synapses as f64);
    let sizes: Vec<_> = network.layers().map(|layer| layer.size().to_string()).collect();
    let more = if sizes.len() > 6 { format!("... ({})", sizes.len()) } else { String::new() };
    Ok(format!(
        "{kind:7}{synapses:10}{batch:6} {method:6}{:8.0} {train}{:6.0} {predict}{:6.0}\
         {build:7.1}{save:7.1}{load:7.1} {}{more}",
        ps(train.seconds, rows),
        ps(predict.seconds, rows),
        ps(single, rows / 8),
        sizes[..sizes.len().min(6)].join("-"),
    ))
}
