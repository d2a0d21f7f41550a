use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One member of a Quorate resource. The operator and `quorate run` start it.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(flatten)]
    options: quorate_node::Options,
}

fn main() -> anyhow::Result<()> {
    quorate_node::run(Arguments::parse().options)
}
