; Adds 1 to the i32 at an address.
target triple = "spirv64v1.2-unknown-unknown"

define spir_kernel void @increment(i64 %address) {
  %place = inttoptr i64 %address to ptr addrspace(1)
  %old = load i32, ptr addrspace(1) %place
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(1) %place
  ret void
}
