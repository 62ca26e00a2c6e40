//! The fixes for applications: each snippet compiles against the library that it is offered for.
