import type { Type as TypeBox } from 'typebox';

// These make what TypeBox's builders of the same names do, and borrow their types. Loading TypeBox itself, which is
// nearly 400 modules, would add a sixth to a node's start and over 10 MB to its memory.

type Schema = Record<string, unknown>;
type Properties = Record<string, Schema>;

const optionals = new WeakSet<Schema>();
const plain =
  (type: string) =>
  (options?: Schema): Schema => ({ type, ...options });

const builders = {
  Boolean: plain('boolean'),
  Integer: plain('integer'),
  Null: plain('null'),
  Number: plain('number'),
  String: plain('string'),
  Unknown: (): Schema => ({}),
  Unsafe: (schema: Schema): Schema => schema,
  Literal: (value: string): Schema => ({ type: typeof value, const: value }),
  Union: (anyOf: Schema[], options?: Schema): Schema => ({ anyOf, ...options }),
  Array: (items: Schema, options?: Schema): Schema => ({ type: 'array', items, ...options }),
  With: (schema: Schema, options: Schema): Schema => ({ ...schema, ...options }),
  Optional(schema: Schema): Schema {
    const copy = { ...schema };
    optionals.add(copy);
    return copy;
  },
  Object(properties: Properties, options?: Schema): Schema {
    const required = Object.entries(properties).flatMap(([name, schema]) => (optionals.has(schema) ? [] : name));
    return { type: 'object', ...(required.length > 0 && { required }), properties, ...options };
  },
  Partial({ properties }: { properties: Properties }, options?: Schema): Schema {
    const entries = Object.entries(properties).map(([name, schema]) => [name, builders.Optional(schema)] as const);
    return builders.Object(Object.fromEntries(entries), options);
  },
  /** Only for keys that may be any string. */
  Record: (_key: Schema, value: Schema): Schema => ({ type: 'object', patternProperties: { '^.*$': value } }),
};

/** Builds the routes' JSON schemas. */
export const Type = builders as unknown as Pick<typeof TypeBox, keyof typeof builders>;
