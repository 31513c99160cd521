import { Type } from '../schema-types.js';

/** Sent as a decimal string. The handler's value is a bigint, which the serializer writes so. */
export const Id = Type.Unsafe<bigint>(Type.String({ pattern: '^\\d+$', examples: ['1'] }));

export const TagParams = Type.Object({
  tag: Type.String({ description: 'Up to 128 letters of any script, digits and `_ . : @ -`. Case is ignored.' }),
});
