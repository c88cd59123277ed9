// Loads a trace into Perfetto's engine, and gives the one string that a query makes of it.
// The engine speaks the protocol buffers of Perfetto's trace_processor.proto.
async (engine, trace, select) => {
  const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
  const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
  const number = (field, value) => [...varint(field << 3), ...varint(value)];
  const bytes = (field, value) => [...varint((field << 3) | 2), ...varint(value.length), ...value];

  const { port1: port, port2 } = new MessageChannel();
  new Worker(engine).postMessage(port2, [port2]);
  let sequence = 0;
  const send = (method, body = []) =>
    port.postMessage(new Uint8Array(bytes(1, [...number(1, sequence++), ...number(2, method), ...body])));
  send(APPEND, bytes(101, new TextEncoder().encode(trace)));
  send(FINALIZE);
  const sql = `select char(1, 2) || (${select}) || char(3, 4) as answer`;
  send(QUERY, bytes(103, bytes(1, new TextEncoder().encode(sql))));

  let heard = "";
  return new Promise((resolve, reject) => {
    port.onmessage = ({ data }) => {
      heard += new TextDecoder().decode(data);
      const answer = heard.match(/\x01\x02(.*)\x03\x04/s);
      if (answer) resolve(answer[1]);
      else if (heard.includes("Traceback")) reject(heard);
    };
  });
}
