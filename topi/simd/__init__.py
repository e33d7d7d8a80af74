"""Vector and tile types, and the primitives that jitted loops call. All LLVM IR is written here."""
