//! Items whose true label is known.

use woodhen_core::{
    Categorical, Error, Label, Result,
    display::{listed, quoted},
};

use crate::{Answers, answers::is_missing};

/// Gold questions by name, as settings hold them.
#[derive(Clone, Debug, PartialEq)]
pub struct Gold {
    items: Categorical,
    labels: Categorical,
}

impl Gold {
    pub fn new<I: Label, L: Label>(pairs: impl IntoIterator<Item = (I, L)>) -> Self {
        let complete = pairs.into_iter().filter(|(item, label)| !is_missing(item) && !is_missing(label));
        let (items, labels): (Vec<I>, Vec<L>) = complete.unzip();
        Self { items: Categorical::from_labels(items), labels: Categorical::from_labels(labels) }
    }

    /// The gold questions that somebody answered.
    pub fn among(&self, answers: &Answers) -> Result<Known> {
        let mut known = Vec::new();
        for (item, label) in self.items.iter().flatten().zip(self.labels.iter().flatten()) {
            let Some(item) = answers.items.find(item) else { continue };
            let class = answers.classes.find(label).ok_or_else(|| {
                let (name, classes) = (quoted(label), listed(answers.classes()));
                let cure = "correct it, or declare it with `Answers::with_classes`";
                Error::data(format!("the gold label {name} is not one of {classes}; {cure}"))
                    .with_value(label)
            })?;
            known.push((item, class));
        }
        known.sort_unstable();
        known.dedup();
        if let Some(pair) = known.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let item = &answers.items[pair[0].0];
            let message = format!("item {} has two gold labels; remove one", quoted(item));
            return Err(Error::data(message).with_value(item));
        }
        if known.is_empty() {
            let items = listed(answers.items());
            return Err(Error::data(format!(
                "nobody answered a gold question; name some of the items {items}"
            )));
        }
        Ok(Known(known))
    }
}

/// Items and their true classes, by item.
#[derive(Clone, Debug, Default)]
pub struct Known(Vec<(usize, usize)>);

impl Known {
    /// Makes each of these items certain.
    pub fn impose(&self, probabilities: &mut [f64], n_classes: usize) {
        for &(item, class) in &self.0 {
            probabilities[item * n_classes..][..n_classes].fill(0.0);
            probabilities[item * n_classes + class] = 1.0;
        }
    }

    pub fn contains(&self, item: usize) -> bool {
        self.0.binary_search_by_key(&item, |known| known.0).is_ok()
    }
}
