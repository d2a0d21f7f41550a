//! Every scenario, under a real `quorate run`.

use quorate_e2e::bed::LocalBed;

quorate_e2e::test_every_scenario!(LocalBed::open, LocalBed::open);
