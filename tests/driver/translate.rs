//! Translates WGSL for Metal and Direct3D 12, as wgpu would there. Reads shaders separated by NUL from stdin, and prints
//! each failure and then the totals. The shaders of tests/oracle/test_translation.py come this way.

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use std::collections::HashSet;
use std::error::Error;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn validate(module: &naga::Module, capabilities: Capabilities) -> Outcome<ModuleInfo> {
    Validator::new(ValidationFlags::all(), capabilities)
        .validate(module)
        .map_err(|e| format!("{:?}", e.as_inner()).into())
}

/// naga has declared one temporary twice in a block, which only Metal's own compiler would notice.
fn check_declarations(metal: &str) -> Outcome<()> {
    let mut blocks = vec![HashSet::new()];
    for line in metal.lines().map(str::trim) {
        if line.starts_with('}') {
            blocks.pop();
        }
        if line.ends_with('{') {
            blocks.push(HashSet::new());
        } else if let (Some((left, _)), Some(names)) = (line.split_once(" = "), blocks.last_mut())
            && let [_kind, name] = left.split(' ').collect::<Vec<_>>()[..]
            && !left.contains(['[', '('])
            && !names.insert(name)
        {
            return Err(format!("{name} is declared twice").into());
        }
    }
    Ok(())
}

fn to_msl(module: &naga::Module) -> Outcome<()> {
    let info = validate(module, msl::supported_capabilities())?;
    let options = msl::Options { lang_version: (3, 0), ..Default::default() };
    let (metal, mut translation) = msl::write_string(module, &info, &options, &Default::default())?;
    translation.entry_point_names.remove(0)?;
    check_declarations(&metal)
}

fn to_hlsl(module: &naga::Module) -> Outcome<()> {
    let info = validate(module, hlsl::supported_capabilities())?;
    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_6, ..Default::default() };
    let mut translation = hlsl::Writer::new(String::new(), &options, &Default::default()).write(module, &info, None)?;
    translation.entry_point_names.remove(0)?;
    Ok(())
}

fn translate(wgsl: &str) -> Outcome<()> {
    let module = naga::front::wgsl::parse_str(wgsl).map_err(|error| error.emit_to_string(wgsl))?;
    to_msl(&module).map_err(|error| format!("MSL: {error}"))?;
    if !wgsl.contains("enable wgpu_cooperative_matrix") {
        to_hlsl(&module).map_err(|error| format!("HLSL: {error}"))?; // which has no matrices
    }
    Ok(())
}

fn main() -> Outcome<()> {
    let input = std::io::read_to_string(std::io::stdin())?;
    let (mut translated, mut refused) = (0, 0);
    for (i, wgsl) in input.split('\0').enumerate() {
        match translate(wgsl) {
            Ok(()) => translated += 1,
            Err(error) => {
                println!("{i}: {error}");
                refused += 1;
            }
        }
    }
    println!("{translated} translated, {refused} refused");
    Ok(())
}
