//! Link options of `libdripline.so`.

fn main() {
    // A private copy of libgcc's unwinder. Linking `libgcc_s.so.1` would load the system's copy
    // into a host that brings a newer one of its own.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // Its fork handlers and the pointers to its hooks last for the life of the process.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
