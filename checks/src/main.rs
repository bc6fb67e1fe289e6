fn main() -> std::process::ExitCode {
    reckon_check::main()
}
