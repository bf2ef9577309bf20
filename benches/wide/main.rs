//! Times the library on shapes drawn at random, to find cliffs, and prints a table.
//!
//! `cargo bench --bench wide -- trained|simulated [SEED] [FIRST] [END] [TIMES]`
//!
//! `TIMES` gives each shape that many times its synapses.

mod simulated;
mod timing;
mod trained;

use neuractor::kernel::random::Stream;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// From a case's number, its dice and its `TIMES` to its line of the table.
type Case = fn(usize, &mut Dice, usize) -> Outcome<String>;

struct Dice(Stream);

impl Dice {
    /// Spread evenly over the orders of magnitude.
    fn share(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.0.unit())
    }

    fn size(&mut self, low: usize, high: usize) -> usize {
        self.share(low as f64, high as f64 + 1.0) as usize
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[(self.0.unit() * choices.len() as f64) as usize].clone()
    }
}

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|a| a != "--bench").collect();
    let (header, case): (_, Case) = match arguments.first().map(String::as_str) {
        Some("trained") => (trained::HEADER, trained::case),
        Some("simulated") => (simulated::HEADER, simulated::case),
        _ => {
            eprintln!("name `trained` or `simulated`");
            return Ok(());
        }
    };
    let number = |at: usize, default| arguments.get(at).map_or(Ok(default), |text| text.parse());
    let stream = Stream::new(number(1, 1)? as u64, "wide");
    println!("{header}");
    for index in number(2, 0)?..number(3, 40)? {
        println!("{index:4} {}", case(index, &mut Dice(stream.key(index as u64)), number(4, 1)?)?);
    }
    Ok(())
}
