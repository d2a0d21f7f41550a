//! The same program, under the name by which kubectl finds the plugin `kubectl quorate`.

fn main() -> std::process::ExitCode {
    quorate::main()
}
