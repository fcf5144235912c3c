type Same<First, Second> =
  (<Probe>() => Probe extends First ? 1 : 2) extends <Probe>() => Probe extends Second ? 1 : 2 ? true : false;

/** `typeOf(value).is<Expected>()` compiles only if the value has exactly that type, so `any` does not pass. */
export declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...mismatch: Same<Actual, Expected> extends true ? [] : [actual: Actual, isNot: Expected]): void;
};

// @ts-expect-error The check itself can fail.
typeOf(JSON.parse('1')).is<number>();
