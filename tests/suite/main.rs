//! The integration tests, as one binary so that the library is linked once.

mod bench;
mod breaking;
mod c_source;
mod cameras;
mod clips;
mod commands;
mod conformance;
mod cuda;
#[cfg(unix)]
mod doctor;
mod driver;
mod editor;
mod explain;
mod figures;
mod files;
mod gate;
mod harm;
mod hostile;
mod invariants;
mod jobs;
mod known_answers;
mod layers;
mod looks;
#[cfg(unix)]
mod machines;
mod model;
mod monkey;
mod opencl;
mod own_kernels;
#[cfg(unix)]
mod projects;
mod python;
#[cfg(target_os = "linux")]
mod recording;
mod released;
mod service;
mod shaders;
mod shipped;
mod sources;
mod state;
mod stubs;
mod support;
mod tour;
mod transfers;
mod window;
mod wrong_kernels;
