//! The values of options. A unit is spelled as in Mesos, or by its usual symbol.

use std::time::Duration;

use reckon_protocol::ids::ProviderId;
use reckon_protocol::resources::Amount;

const SECONDS: [(&[&str], f64); 8] = [
    (&["ns"], 1e-9),
    (&["us"], 1e-6),
    (&["ms"], 1e-3),
    (&["secs", "s"], 1.0),
    (&["mins", "min"], 60.0),
    (&["hrs", "h"], 3600.0),
    (&["days", "d"], 86_400.0),
    (&["weeks"], 604_800.0),
];
const BYTES: [(&[&str], f64); 3] =
    [(&["kb"], 1024.0), (&["mb"], 1_048_576.0), (&["gb"], 1_073_741_824.0)];
const TEN_YEARS: f64 = 3650.0 * 86_400.0;

fn with_unit(text: &str, units: &[(&[&str], f64)]) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|it: char| it.is_ascii_alphabetic())?);
    let (_, factor) = units.iter().find(|(names, _)| names.contains(&unit))?;
    Some(number.trim().parse::<f64>().ok()? * factor)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = with_unit(text, &SECONDS).filter(|it| (1e-6..=TEN_YEARS).contains(it));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a time such as 100ms or 5secs, from 1us to ten years")
}

pub fn journal_size(text: &str) -> Result<u64, &'static str> {
    let bytes = with_unit(text, &BYTES).filter(|it| *it >= 65_536.0);
    bytes.map(|it| it as u64).ok_or("expected a size such as 256MB, of at least 64KB")
}

pub fn provider(text: &str) -> Result<(ProviderId, Amount), String> {
    let (name, size) = text.split_once(':').ok_or("expected NAME:MEGABYTES")?;
    reckon_wire::ids::check_id("provider", name.trim())?;
    let size = size.trim().parse::<Amount>().map_err(|error| error.to_string())?;
    if size.is_zero() {
        return Err("a provider needs some disk".into());
    }
    Ok((name.trim().into(), size))
}

/// `HOST:PORT`. It goes into a header, so it may have nothing else.
pub fn address(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let text = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
    match text.rsplit_once(':') {
        Some((host, port)) if hostname(host).is_ok() && port.parse::<u16>().is_ok() => {
            Ok(text.into())
        }
        _ => Err("expected HOST:PORT"),
    }
}

pub fn hostname(text: &str) -> Result<String, &'static str> {
    let (text, is_allowed) =
        (text.trim(), |it: char| it.is_ascii_alphanumeric() || "-_.:[]".contains(it));
    let is_name = !text.is_empty() && text.chars().all(is_allowed);
    is_name.then(|| text.into()).ok_or("expected a host name or an address")
}

#[test]
fn units_are_read_and_limits_kept() {
    assert_eq!(duration(" 1.5secs "), Ok(Duration::from_millis(1500)));
    assert_eq!(duration("100ms"), Ok(Duration::from_millis(100)));
    for wrong in ["", "5", "0ms", "-1s", "NaNs", "1e400s", "999weeks", "ms", "1é"] {
        assert!(duration(wrong).is_err(), "{wrong}");
    }
    assert_eq!(journal_size("1MB"), Ok(1 << 20));
    assert_eq!(address("http://[::1]:5050/").as_deref(), Ok("[::1]:5050"));
    assert!(address("a\r\nb:1").is_err() && provider("..:5").is_err());
}
