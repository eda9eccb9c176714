//! Compiles the manual's code as doctests.

#[cfg(doctest)]
#[doc = include_str!("../docs/preparing.md")]
struct Preparing;

#[cfg(doctest)]
#[doc = include_str!("../docs/factorisation.md")]
struct Factorisation;

#[cfg(doctest)]
#[doc = include_str!("../docs/feature-selection.md")]
struct FeatureSelection;

#[cfg(doctest)]
#[doc = include_str!("../docs/crowd.md")]
struct Crowd;

#[cfg(doctest)]
#[doc = include_str!("../docs/plots.md")]
struct Plots;

#[cfg(doctest)]
#[doc = include_str!("../docs/text.md")]
struct Text;

#[cfg(doctest)]
#[doc = include_str!("../docs/neighbors.md")]
struct Neighbors;

#[cfg(doctest)]
#[doc = include_str!("../docs/trees.md")]
struct Trees;

#[cfg(doctest)]
#[doc = include_str!("../docs/linear-models.md")]
struct LinearModels;

#[cfg(doctest)]
#[doc = include_str!("../docs/neural-networks.md")]
struct NeuralNetworks;

#[cfg(doctest)]
#[doc = include_str!("../docs/svm.md")]
struct Svm;

#[cfg(doctest)]
#[doc = include_str!("../docs/ensembles.md")]
struct Ensembles;

#[cfg(doctest)]
#[doc = include_str!("../docs/data.md")]
struct Data;

#[cfg(doctest)]
#[doc = include_str!("../docs/evaluation.md")]
struct Evaluation;

#[cfg(doctest)]
#[doc = include_str!("../docs/model-files.md")]
struct ModelFiles;

#[cfg(doctest)]
#[doc = include_str!("../docs/files.md")]
struct Files;

#[cfg(doctest)]
#[doc = include_str!("../docs/clustering.md")]
struct Clustering;
