//! Training and scoring on DataFusion and Apache Ballista.
