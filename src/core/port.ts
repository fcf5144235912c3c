/**
 * The typed name of something that one feature offers to others, which also work without it. The provider and its
 * users import the port, so a user's bundle does not grow by the provider.
 */
export type Port<Value> = symbol & { readonly carries?: Value };
