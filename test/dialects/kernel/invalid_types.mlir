// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a buffer cannot hold i7}}
func.func private @element(!kernel.buffer<2xi7>)

// -----

// expected-error @+1 {{a buffer has at most 2^56 elements}}
func.func private @too_large(!kernel.buffer<4294967296x4294967296xf32>)

// -----

// expected-error @+1 {{a buffer's layout has a signed width}}
func.func private @unsigned_layout(!kernel.buffer<2xf32, ui32>)

// -----

// expected-error @+1 {{a width is index or an integer of 8 to 64 bits, not f32}}
func.func private @float_layout(!kernel.buffer<2xf32, f32>)

// -----

// expected-error @+1 {{a width is index or an integer of 8 to 64 bits, not i1}}
func.func private @list_of_bits(!kernel.indices<2xi1>)

// -----

// expected-error @+1 {{an index list has a length of 1 to 16}}
func.func private @empty_list(!kernel.indices<0xsi32>)

// -----

// expected-error @+1 {{an index list has a length of 1 to 16}}
func.func private @long_list(!kernel.indices<17xsi32>)

// -----

// expected-error @+1 {{an index list has a length of 1 to 16}}
func.func private @dynamic_list(!kernel.indices<?xsi32>)
