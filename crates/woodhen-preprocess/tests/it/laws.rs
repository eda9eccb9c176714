use woodhen_check::{Inputs, Law, Laws};
use woodhen_core::{Registry, Transformer};
use woodhen_preprocess::prelude::*;

pub fn laws() -> Laws {
    Laws::new().registry(woodhen_preprocess::register(Registry::new())).tolerance(1e-12)
}

fn keeps_offsets() -> Laws {
    laws().except(Law::LargeOffset, "it does not centre")
}

pub fn keeps_units() -> Laws {
    keeps_offsets().except(Law::TinyScale, "numbers keep their units")
}

fn check(laws: Laws, step: impl Transformer) {
    assert!(step.same_as(&step.clone()));
    for inputs in [Inputs::Numeric, Inputs::Mixed, Inputs::Text] {
        laws.clone().inputs(inputs).check_transformer(&step).unwrap();
    }
}

#[test]
fn scalers_obey_the_laws() {
    check(laws(), Standardize::new());
    check(laws(), MinMax::new().range(-1.0, 1.0));
    check(laws(), RobustScale::new());
    check(keeps_offsets(), Standardize::new().center(false));
    check(keeps_offsets(), MaxAbs::new());
}

#[test]
fn unit_length_obeys_the_laws() {
    [Norm::L1, Norm::L2, Norm::Max]
        .into_iter()
        .for_each(|norm| check(keeps_offsets(), UnitLength::new().norm(norm)));
}

#[test]
fn imputers_obey_the_laws() {
    check(keeps_units(), Impute::mean());
    check(keeps_units(), Impute::median().flags(true));
    check(keeps_units(), Impute::most_frequent());
    check(keeps_units(), Impute::constant(-1.0).category("unknown"));
}

#[test]
fn one_hot_obeys_the_laws() {
    for step in [OneHot::new(), OneHot::new().sparse(true), OneHot::new().drop_first(true)] {
        keeps_units().inputs(Inputs::Mixed).check_transformer(&step).unwrap();
    }
}

#[test]
fn prepare_obeys_the_laws() {
    for inputs in [Inputs::Numeric, Inputs::Mixed, Inputs::Text] {
        laws().inputs(inputs).check_transformer(&Prepare::new()).unwrap();
    }
}

#[test]
fn steps_with_other_settings_are_not_shared() {
    assert!(!Standardize::new().same_as(&Standardize::new().center(false)));
    assert!(!MinMax::new().same_as(&MinMax::new().range(0.0, 2.0)));
    assert!(!RobustScale::new().same_as(&RobustScale::new().quantiles(0.1, 0.9)));
    assert!(!UnitLength::new().same_as(&UnitLength::new().norm(Norm::L1)));
    assert!(!Impute::mean().same_as(&Impute::mean().flags(true)));
    assert!(!OneHot::new().same_as(&OneHot::new().drop_first(true)));
    assert!(!Prepare::new().same_as(&Prepare::new().center(false)));
}
