//! A Rust program that leaves one buffer behind.

mod shop {
    pub struct Cart;

    impl Cart {
        #[inline(never)]
        pub fn add(&self, bytes: usize) {
            std::hint::black_box(Vec::<u8>::with_capacity(bytes).leak()); // @method
        }
    }
}

fn main() {
    shop::Cart.add(std::hint::black_box(1002)); // @main
    std::hint::black_box(());
}
