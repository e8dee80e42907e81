//! The HTTP example's pages and time limits, on Tokio. It reads only the request line and expects no body, so it does
//! less work for a request than the example does.
use std::cell::RefCell;
use std::io::{ErrorKind, Result, Write};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{timeout, timeout_at, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 8 * 1024;

/// Each thread formats the date once a second, as in the example.
fn append_date(output: &mut Vec<u8>) {
    thread_local!(static CACHE: RefCell<(libc::time_t, [u8; 30])> = RefCell::new((0, [0; 30])));
    CACHE.with(|cache| {
        let (formatted_at, text) = &mut *cache.borrow_mut();
        // SAFETY: `tm` is plain data, the format ends with a NUL, and `strftime` is given the buffer's size.
        unsafe {
            let now = libc::time(std::ptr::null_mut());
            if std::mem::replace(formatted_at, now) != now {
                let (format, mut parts) = (b"%a, %d %b %Y %H:%M:%S GMT\0", std::mem::zeroed());
                libc::gmtime_r(&now, &mut parts);
                libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr().cast(), &parts);
            }
        }
        output.extend_from_slice(&text[..text.len() - 1]);
    })
}

async fn respond(request: &[u8], output: &mut Vec<u8>, yielding: bool) -> Result<()> {
    let (status, content) = if request.starts_with(b"GET / ") {
        ("200 OK", "Hello from rouse\n")
    } else if request.starts_with(b"GET /compute ") {
        for slice in 0..10 {
            if yielding && slice > 0 {
                tokio::task::yield_now().await
            }
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(100) {}
        }
        ("200 OK", "Computed for 1 ms\n")
    } else {
        ("404 Not Found", "there is no such page\n")
    };
    write!(output, "HTTP/1.1 {status}\r\nDate: ")?;
    append_date(output);
    write!(output, "\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\r\n{content}", content.len())
}

/// Idling, reading the rest of a request, and sending a response each have their own time limit.
async fn serve(mut peer: TcpStream, yielding: bool) -> Result<()> {
    peer.set_nodelay(true)?;
    let (mut input, mut output) = (Vec::with_capacity(4096), Vec::new());
    while !input.is_empty() || timeout(TIME_LIMIT, peer.read_buf(&mut input)).await?? > 0 {
        let deadline = Instant::now() + TIME_LIMIT;
        let length = loop {
            if let Some(end) = input.windows(4).position(|bytes| bytes == b"\r\n\r\n") {
                break end + 4;
            }
            if input.len() > MAX_HEADER_BYTES || timeout_at(deadline, peer.read_buf(&mut input)).await?? == 0 {
                return Err(ErrorKind::InvalidData.into());
            }
        };
        output.clear();
        respond(&input[..length], &mut output, yielding).await?;
        input.drain(..length);
        timeout(TIME_LIMIT, peer.write_all(&output)).await??;
    }
    Ok(())
}

async fn listen(port: u16) -> Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on {}", listener.local_addr()?);
    let yielding = std::env::args().any(|argument| argument == "--yielding");
    loop {
        tokio::spawn(serve(listener.accept().await?.0, yielding));
    }
}

fn flag(name: &str) -> u16 {
    let value = std::env::args().skip_while(|argument| argument != name).nth(1);
    value.and_then(|text| text.parse().ok()).expect("usage: tokio_http --port PORT --workers COUNT")
}

fn main() -> Result<()> {
    let rt = tokio::runtime::Builder::new_multi_thread().worker_threads(flag("--workers").into()).enable_all().build()?;
    rt.block_on(rt.spawn(listen(flag("--port"))))?
}
