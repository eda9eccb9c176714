//! Starts a scheduler or an executor that knows every built-in model.

fn main() -> std::process::ExitCode {
    woodhen_ballista::node::main(woodhen::Loader::new().catalog())
}
