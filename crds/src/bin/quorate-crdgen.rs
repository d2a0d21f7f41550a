//! Prints the CustomResourceDefinitions, for `make generate`.

fn main() {
    print!("{}", quorate_crds::definitions_yaml());
}
