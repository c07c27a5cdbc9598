//! End-to-end tests: the `dripline` command on the programs of `tests/programs` and on stock ones.
//! Each expected value comes from a program's construction or from another tool.

mod captures;
mod command;
mod endings;
mod hooks;
mod install;
mod interruptions;
mod json;
mod loader;
mod processes;
mod rings;
mod stacks;
mod stock;
mod support;
mod symbols;
mod text;
mod transparency;
