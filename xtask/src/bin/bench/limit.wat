;; The least that a module can do: take the request in, and give an answer that is ready made.
;; The benchmark fills in that answer and its length.
(module
  (import "wapc" "__guest_request" (func $request (param i32 i32)))
  (import "wapc" "__guest_response" (func $respond (param i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"valid\":true}")
  (data (i32.const 32) "\"v1\"")
  (data (i32.const 128) "ANSWER")
  (func (export "wapc_init"))
  (func (export "__guest_call") (param $name_length i32) (param $length i32) (result i32)
    (if (i32.gt_u (i32.add (local.get $length) (i32.const LENGTH)) (i32.const 65000))
      (then (drop (memory.grow (i32.add (i32.shr_u (local.get $length) (i32.const 16)) (i32.const 1))))))
    (call $request (i32.const 64) (i32.add (i32.const 128) (i32.const LENGTH)))
    ;; The names validate, protocol_version and validate_settings have 8, 16 and 17 bytes.
    (if (i32.eq (local.get $name_length) (i32.const 8))
      (then (call $respond (i32.const 128) (i32.const LENGTH))))
    (if (i32.eq (local.get $name_length) (i32.const 16))
      (then (call $respond (i32.const 32) (i32.const 4))))
    (if (i32.eq (local.get $name_length) (i32.const 17))
      (then (call $respond (i32.const 0) (i32.const 14))))
    (i32.const 1)))
