// Read what packing.py wrote.

const ARRAY_TYPES = { u1: Uint8Array, i4: Int32Array, f4: Float32Array };

async function unpack(name) {
  const letters = atob(document.getElementById(`packed-${name}`).textContent);
  const zipped = new Uint8Array(letters.length);
  for (let k = 0; k < letters.length; k++) zipped[k] = letters.charCodeAt(k);
  const stream = new Response(zipped).body.pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const textEnd = 4 + new DataView(buffer).getUint32(0, true);
  const revived = (value) => {
    if (value?.$array) return typedArray(new Uint8Array(buffer, textEnd + value.start), value);
    if (value && typeof value === "object" && typeof value[0] !== "string") {
      for (const key of Object.keys(value)) value[key] = revived(value[key]);
    }
    return value;
  };
  return revived(JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, textEnd - 4))));
}

function typedArray(planes, { $array, length }) {
  const array = new ARRAY_TYPES[$array](length);
  const bytes = new Uint8Array(array.buffer);
  const size = array.BYTES_PER_ELEMENT;
  for (let plane = 0; plane < size; plane++) {
    for (let k = 0; k < length; k++) bytes[k * size + plane] = planes[plane * length + k];
  }
  return array;
}
