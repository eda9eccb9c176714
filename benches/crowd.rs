//! Aggregating a small and a large crowd's answers.

use criterion::{Criterion, Throughput};
use woodhen::crowd::{Aggregator, Answers, DawidSkene, MajorityVote, Simulation, WorkerType};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let methods: [(&str, &dyn Aggregator); 3] = [
        ("majority vote", &MajorityVote::new()),
        ("Dawid-Skene", &DawidSkene::new().max_iter(20).tolerance(0.0)),
        ("one coin", &DawidSkene::one_coin().max_iter(20).tolerance(0.0)),
    ];
    for (n_items, n_classes) in [(500, 2), (200_000, 8)] {
        let crowd = Simulation::new(n_items, n_classes)
            .workers(WorkerType::Normal, n_items / 50)
            .workers(WorkerType::RandomSpammer, n_items / 100);
        let answers = crowd.answers_per_item(5).run().unwrap().answers;
        let mut group = criterion.benchmark_group(format!("crowd of {n_items} items"));
        group.sample_size(10).throughput(Throughput::Elements(answers.len() as u64));
        group
            .bench_function("from triples", |bencher| bencher.iter(|| Answers::from_triples(answers.iter())));
        for (name, method) in methods {
            group.bench_function(name, |bencher| bencher.iter(|| method.aggregate(&answers).unwrap()));
        }
    }
    criterion.final_summary();
}
