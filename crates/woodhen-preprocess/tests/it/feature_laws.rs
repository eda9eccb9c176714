//! Binning, selecting and deriving against the laws.

use woodhen_check::{Inputs, Law, Laws};
use woodhen_core::{Column, KFold, Pipeline, Transformer};
use woodhen_preprocess::prelude::*;
use woodhen_supervised::prelude::*;

use crate::{
    laws::{keeps_units, laws},
    select::all_filters,
};

#[track_caller]
fn check(laws: Laws, inputs: Inputs, step: impl Transformer) {
    laws.inputs(inputs).check_transformer(&step).unwrap();
}

#[test]
fn bins_obey_the_laws() {
    let unsupervised = [Discretize::equal_width(4), Discretize::equal_frequency(5), Discretize::k_means(3)];
    let supervised = [Discretize::chi_merge(0.05), Discretize::chi_merge_to(4), Discretize::mdl()];
    for step in unsupervised.into_iter().chain(supervised) {
        // Intervals are named in the column's units, and their ranks are not.
        let ranks = Pipeline::new(step).then(OrdinalEncode::new());
        check(laws().except(Law::DamagedFiles, "each step is damaged on its own"), Inputs::Mixed, ranks);
    }
    check(keeps_units(), Inputs::Text, Discretize::mdl());
}

#[test]
fn filters_obey_the_laws() {
    for (at, filter) in all_filters().into_iter().enumerate() {
        let laws = match at {
            2 | 3 => keeps_units(),
            _ => keeps_units().except(Law::DamagedFiles, "all filters share one model"),
        };
        let laws = if at == 7 {
            laws.except(Law::WeightsAsRepetition, "neighbours are counted in rows")
        } else {
            laws
        };
        check(
            laws.large_rows(400),
            if matches!(at, 1 | 2) { Inputs::Numeric } else { Inputs::Mixed },
            filter.keep(3),
        );
    }
    check(keeps_units(), Inputs::Text, SelectColumns::drop([1]));
}

#[test]
fn wrappers_obey_the_laws() {
    let laws = || keeps_units().except(Law::WeightsAsRepetition, "folds deal rows").large_rows(300);
    check(
        laws(),
        Inputs::Mixed,
        ForwardSelection::new(NaiveBayes::new()).folds(KFold::stratified(2)).keep(2),
    );
    check(
        laws(),
        Inputs::Numeric,
        BackwardElimination::new(NaiveBayes::new()).folds(KFold::stratified(2)).keep(4),
    );
}

#[test]
fn new_features_obey_the_laws() {
    let order = OrdinalEncode::new().order("colour", ["grey", "red", "green", "blue"]);
    check(keeps_units(), Inputs::Mixed, order);
    check(keeps_units(), Inputs::Mixed, TargetEncode::new());
    check(keeps_units(), Inputs::Mixed, Polynomial::degree(3));
    check(keeps_units(), Inputs::Numeric, Polynomial::degree(2).powers(false));
    check(keeps_units(), Inputs::Mixed, Log::signed());
    check(keeps_units(), Inputs::Counts, Log::one_plus());
}

#[test]
fn closures_obey_the_laws() {
    let laws = || keeps_units().except(Law::SaveAndLoad, "it holds a closure");
    check(laws(), Inputs::Mixed, Derive::number("sum", [0, 3], |[a, b]| a + b));
    check(laws(), Inputs::Numeric, Derive::number("number 1", [1], |[a]| a.abs()));
    let sign = Derive::column("sign", |data| {
        Ok(Column::categorical(data.column(0)?.into_numbers()?.iter().map(|&cell| cell > 0.0)))
    });
    check(laws(), Inputs::Text, sign);
}

#[test]
fn only_steps_with_the_same_settings_are_shared() {
    fn only_itself<T: Transformer>(step: T, other: T) -> bool {
        step.same_as(&step.clone()) && !step.same_as(&other)
    }
    assert!(only_itself(Discretize::k_means(3), Discretize::k_means(4)));
    assert!(only_itself(FeatureFilter::anova_f().keep(3), FeatureFilter::anova_f().keep(4)));
    assert!(only_itself(TargetEncode::new().folds(KFold::new(3)), TargetEncode::new().folds(KFold::new(4))));
    assert!(only_itself(Derive::number("a", [0], |[x]| x), Derive::number("a", [0], |[x]| -x)));
    let forward = ForwardSelection::new(NaiveBayes::new());
    assert!(only_itself(forward.clone(), forward.clone().keep(2)));
    assert!(only_itself(forward, ForwardSelection::new(NaiveBayes::bernoulli())));
}
