// What esbuild makes of the files that typeset.ts imports.
declare module "*.css" {
  const text: string;
  export default text;
}
declare module "*.woff2" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
