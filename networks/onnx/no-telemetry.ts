// Without this variable, ONNX Runtime stores a device id and sends telemetry. A worker's `process.env` is a copy that
// native code cannot read, so any module that starts an inference worker must also import this one.
process.env.ORT_DISABLE_TELEMETRY ||= '1';
