//! Compiles the manual's code as doctests.

#[cfg(doctest)]
#[doc = include_str!("preparing.md")]
struct Preparing;

#[cfg(doctest)]
#[doc = include_str!("factorisation.md")]
struct Factorisation;

#[cfg(doctest)]
#[doc = include_str!("feature-selection.md")]
struct FeatureSelection;

#[cfg(doctest)]
#[doc = include_str!("crowd.md")]
struct Crowd;

#[cfg(doctest)]
#[doc = include_str!("plots.md")]
struct Plots;

#[cfg(doctest)]
#[doc = include_str!("text.md")]
struct Text;

#[cfg(doctest)]
#[doc = include_str!("neighbors.md")]
struct Neighbors;

#[cfg(doctest)]
#[doc = include_str!("trees.md")]
struct Trees;

#[cfg(doctest)]
#[doc = include_str!("linear-models.md")]
struct LinearModels;

#[cfg(doctest)]
#[doc = include_str!("neural-networks.md")]
struct NeuralNetworks;

#[cfg(doctest)]
#[doc = include_str!("svm.md")]
struct Svm;

#[cfg(doctest)]
#[doc = include_str!("ensembles.md")]
struct Ensembles;

#[cfg(doctest)]
#[doc = include_str!("data.md")]
struct Data;

#[cfg(doctest)]
#[doc = include_str!("evaluation.md")]
struct Evaluation;

#[cfg(doctest)]
#[doc = include_str!("model-files.md")]
struct ModelFiles;

#[cfg(doctest)]
#[doc = include_str!("files.md")]
struct Files;

#[cfg(doctest)]
#[doc = include_str!("clustering.md")]
struct Clustering;

#[cfg(doctest)]
#[doc = include_str!("guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("passes.md")]
struct Passes;
