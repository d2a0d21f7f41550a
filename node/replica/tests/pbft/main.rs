//! PBFT's rules one by one, on a network that does exactly as each test says. The simulator mixes
//! them at random.

mod cluster;
mod hostile;
mod rules;
