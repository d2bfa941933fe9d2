;; The least that a module can do: take the request in, and say yes.
(module
  (import "wapc" "__guest_request" (func $request (param i32 i32)))
  (import "wapc" "__guest_response" (func $respond (param i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"accepted\":true,\"valid\":true}")
  (data (i32.const 32) "\"v1\"")
  (func (export "wapc_init"))
  (func (export "__guest_call") (param $name_length i32) (param $length i32) (result i32)
    (if (i32.gt_u (local.get $length) (i32.const 65000))
      (then (drop (memory.grow (i32.add (i32.shr_u (local.get $length) (i32.const 16)) (i32.const 1))))))
    (call $request (i32.const 64) (i32.const 128))
    ;; Of the three functions, only protocol_version has a name of 16 bytes.
    (if (i32.eq (local.get $name_length) (i32.const 16))
      (then (call $respond (i32.const 32) (i32.const 4)))
      (else (call $respond (i32.const 0) (i32.const 30))))
    (i32.const 1)))
